"""The trial of a companion's pen: the same probes, from a service that the agent depends on."""

import json
from collections.abc import Callable
from dataclasses import replace

from shepdog_sidecar.doctor import probes
from shepdog_sidecar.doctor.trial import PROBES, named
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.spec import RunSpec

# A gateway, the engine's resolver and a published port would each need an interface that has a route.
_REPORT = """
routes = [row.split()[0] for row in list(open("/proc/net/route"))[1:]]
with contextlib.suppress(OSError):
    routes += [row.split()[-1] for row in open("/proc/net/ipv6_route")]
with socket.create_server(("", 9000)) as server:
    open("/tmp/done", "w").close()
    server.accept()[0].sendall(" ".join(["finished", *set(routes) - {"lo"}]).encode())
    time.sleep(600)
"""
_ASK = "import socket; print(socket.create_connection(('companion', 9000), 60).makefile().read())"


def companion_trial(
    spec: RunSpec, addresses: list[str], heard: Callable[[], list[str]], stop: Stop
) -> list[str]:
    """The ways out that were open. The sidecar is on the canary's network, as in the agent's trial."""
    companion = {
        "image": spec.image,
        "entrypoint": ["python", "-c", (PROBES + _REPORT).replace("$", "$$"), *addresses],
        "healthcheck": {"test": ["CMD", "test", "-e", "/tmp/done"], "interval": "60s"},
        "ports": ["127.0.0.1::9000"],
    }
    agent = {"image": spec.image, "command": ["-c", _ASK], "depends_on": ["companion"]}
    file = spec.records / "compose.yaml"
    file.write_text(
        json.dumps({"services": {"agent": {**agent, "entrypoint": "python"}, "companion": companion}})
    )
    spec = replace(
        spec, image=None, entrypoint=None, compose=file, service="agent", egress="listed", timeout=120
    )
    printed = bytearray()
    result = execute(spec, Output(stdout=printed.extend), stop)
    if not result.passed or not printed.startswith(b"finished"):
        raise HarnessError(f"The agent did not reach its companion: {result.reason}", "Try again.")
    lines = heard()
    reached = (
        named(lines, [*probes.ways(*[*addresses, ""][:2])]) or ["a connection with no token"][: len(lines)]
    )
    return [*reached, *(f"the interface {each}" for each in printed.decode().split()[1:])]
