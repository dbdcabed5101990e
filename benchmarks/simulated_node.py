"""A simulated node: `simulated_node KUBECONFIG CERTIFICATE`. It runs no container.

It takes every Pod, says that it runs, and answers `exec` as a Pod's courier would, with a short true record.
"""

import json
import os
import ssl
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from shepdog_sidecar import parcel
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.parcel import Kind
from shepdog_sidecar.record import chain
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter, SideFiles
from shepdog_sidecar.runtime.kubernetes.api import Api, Refused
from shepdog_sidecar.settings import Places, Settings
from shepdog_sidecar.version import VERSION

PORT = 10250
NAME = "simulated"
# How long each agent is said to take.
SECONDS = 5


def record(places: Places, run_id: str) -> int:
    settings = Settings.read(places.settings)
    (run := places.records / run_id).mkdir(parents=True)
    file = AppendOnly(run / chain.WIRE)
    writer = ChainWriter(file, settings.caller)
    start = {"format": chain.FORMAT, "version": VERSION, "run_id": run_id, "runtime": settings.runtime}
    writer.append("start", {**start, "seed": settings.seed, "reader": "small"})
    writer.append("agent_exit", {"code": 0, "signal": None, "stopped": None, "stdout_bytes": 0})
    writer.seal({"files": SideFiles(run, writer).store(chain.STDOUT, b"")})
    os.close(file.fd)
    judgement = judge_run(run)
    (run / chain.SERVICE_RECORD).write_text(json.dumps(judgement.service_record()))
    return judgement.exit_code


def courier(connection) -> None:
    def send(frame: bytes) -> None:
        connection.send(b"\1" + frame)

    frames = parcel.Frames()
    with (
        tempfile.TemporaryDirectory() as root,
        tempfile.TemporaryFile() as inputs,
        suppress(ConnectionClosed),
    ):
        places = Places(Path(root))
        send(parcel.frame(Kind.WANTS_INPUTS))
        for kind, payload in (each for message in connection for each in frames.feed(message[1:])):
            if kind is Kind.DATA:
                inputs.write(payload)
            elif kind is Kind.START:
                parcel.unpack(inputs, {PurePosixPath(places.config.name): places.config})
                time.sleep(SECONDS)
                code = record(places, payload.decode())
                with tempfile.TemporaryFile() as scratch:
                    for frame in parcel.pack(places.root, [places.records], scratch):
                        send(frame)
                send(parcel.frame(Kind.ENDED, json.dumps({"code": code, "disturbed": False}).encode()))


def log(connection, request):
    return connection.respond(200, ".\0/\0") if request.path.startswith("/containerLogs") else None


def status(pod: dict) -> dict:
    def state(container: dict) -> dict:
        has_ended = container["name"] in ("prepare", "survey")
        now = {"terminated": {"exitCode": 0, "message": VERSION}} if has_ended else {"running": {}}
        return {"name": container["name"], "image": container["image"], "imageID": "sha256:0", "state": now}

    spec = pod["spec"]
    first, then = ([*map(state, spec[part])] for part in ("initContainers", "containers"))
    return {**pod["status"], "phase": "Running", "initContainerStatuses": first, "containerStatuses": then}


def tend(api: Api, pod: dict) -> None:
    about = pod["metadata"]
    path = f"pods/{about['name']}"
    if about.get("deletionGracePeriodSeconds"):
        api.call("DELETE", path, {"gracePeriodSeconds": 0})
    elif not pod["spec"].get("nodeName"):
        api.call("POST", f"{path}/binding", {"metadata": {"name": about["name"]}, "target": {"name": NAME}})
    elif pod["status"]["phase"] == "Pending":
        api.call("PUT", f"{path}/status", {**pod, "status": status(pod)})


def main(kubeconfig: str, certificate: str) -> None:
    api = Api(kubeconfig, None)
    place = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
    place["daemonEndpoints"] = {"kubeletEndpoint": {"Port": PORT}}
    api.call("POST", "/api/v1/nodes", {"metadata": {"name": NAME}, "status": place})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    how = {"ssl": context, "subprotocols": ["v4.channel.k8s.io"], "process_request": log, "open_timeout": 60}
    threading.Thread(target=serve(courier, "127.0.0.1", PORT, **how).serve_forever, daemon=True).start()
    while True:
        for event in api.watch("pods"):
            with suppress(Refused):
                if event["type"] in ("ADDED", "MODIFIED"):
                    tend(api, event["object"])


if __name__ == "__main__":
    main(*sys.argv[1:])
