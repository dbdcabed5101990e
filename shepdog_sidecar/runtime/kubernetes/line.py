"""The host's end of the connection to a Pod's courier: inputs go in, and output and the record come out."""

import json
import tarfile
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from shepdog_sidecar import parcel
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.parcel import Kind
from shepdog_sidecar.runtime.interface import Bundle
from shepdog_sidecar.runtime.kubernetes import remedies
from shepdog_sidecar.runtime.kubernetes.api import BREAKS, PATIENCE_SECONDS, Api, Refused, websocket
from shepdog_sidecar.runtime.kubernetes.manifest import ROLES
from shepdog_sidecar.runtime.kubernetes.pods import Pod
from shepdog_sidecar.settings import Places
from shepdog_sidecar.text import shown

_STDIN, _STDOUT = b"\0", b"\1"
_TICK_SECONDS = 0.5
_PAUSE_SECONDS = 1.0


class Ending(NamedTuple):
    # The evaluator's.
    code: int
    # The cluster was ending the Pod before the verdict was out.
    disturbed: bool


class Line:
    """It connects again after a break. With `may_start` off, a Pod that lacks its inputs is given none."""

    def __init__(self, api: Api, pod: Pod, bundle: Bundle, *, may_start: bool = True) -> None:
        self._api, self._pod, self._bundle = api, pod, bundle
        self._may_start = may_start
        self._output = {Kind.STDOUT: bundle.output.stdout, Kind.STDERR: bundle.output.stderr}
        self._counts = dict.fromkeys(self._output, 0)
        self._record: IO[bytes] = tempfile.TemporaryFile(dir=bundle.project)  # noqa: SIM115
        self._heard = time.monotonic()
        self._closed = threading.Event()
        self.should_stop = not may_start

    def close(self) -> None:
        self._closed.set()
        self._record.close()

    def follow(self) -> Ending:
        """Until the whole record is here."""
        trouble = ""
        while not self._closed.is_set():
            try:
                with closing(self._api.patiently(self._connect)) as connection:
                    return self._talk(connection)
            except Refused as refusal:
                if refusal.status in (401, 403):
                    raise
                trouble = refusal.problem
            except (*BREAKS, ValueError) as error:
                trouble = str(error)
            if time.monotonic() - self._heard > PATIENCE_SECONDS:
                break
            self._closed.wait(_PAUSE_SECONDS)
        raise HarnessError(f"The run's Pod cannot be reached: {shown(trouble, 400)}", remedies.RUN_AGAIN)

    def unpack(self, into: Path) -> None:
        """The record goes there, and a recorded cassette into the project."""
        inside = Places(Path())
        wanted = {inside.records / self._bundle.run.name: into}
        wanted[inside.cassette] = Places(self._bundle.project).cassette
        try:
            parcel.unpack(self._record, {PurePosixPath(part): place for part, place in wanted.items()})
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise HarnessError(f"The record cannot be put in {into}: {error}", "Make room there.") from error

    def _connect(self) -> websocket.WebSocket:
        pod = self._pod
        if pod.is_gone or pod.status.get("phase") == "Failed" or pod.state("evaluator", "terminated"):
            ended = pod.state("evaluator", "terminated") or {}
            what = pod.disruption or f"lost its evaluator ({ended.get('reason')})"
            raise HarnessError(
                f"The run's Pod {shown(what, 400)}, and its record is lost", remedies.RUN_AGAIN
            )
        command = [*ROLES, "pod.courier", *map(str, self._counts.values())]
        return self._api.execute(pod.name, "evaluator", command)

    def _talk(self, connection: websocket.WebSocket) -> Ending:
        def send(frame: bytes) -> None:
            connection.settimeout(parcel.SILENCE_SECONDS)
            connection.send_binary(_STDIN + frame)

        frames, complaint = parcel.Frames(), b""
        heard, pulsed, has_stopped = time.monotonic(), 0.0, False
        self._record.seek(0)
        self._record.truncate()
        while not self._closed.is_set() and (now := time.monotonic()) - heard < parcel.SILENCE_SECONDS:
            if self.should_stop > has_stopped or now - pulsed > parcel.PULSE_SECONDS:
                has_stopped, pulsed = self.should_stop, now
                send(parcel.frame(Kind.STOP if has_stopped else Kind.PULSE))
            connection.settimeout(_TICK_SECONDS)
            try:
                opcode, message = connection.recv_data(control_frame=True)
            except websocket.WebSocketTimeoutException:
                continue
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                break
            if opcode != websocket.ABNF.OPCODE_BINARY:
                continue
            if message[:1] != _STDOUT:
                complaint = (complaint + message[1:])[-400:]
                continue
            for kind, payload in frames.feed(message[1:]):
                if kind is Kind.ENDED:
                    # If this is lost, the Pod goes with its Job all the same.
                    with suppress(*BREAKS):
                        send(parcel.frame(Kind.RECEIVED))
                    return Ending(**json.loads(payload))
                self._take(kind, payload, send)
                heard = self._heard = time.monotonic()
        raise ConnectionError(" ".join(complaint.decode(errors="replace").split()) or "it fell silent")

    def _take(self, kind: Kind, payload: bytes, send: Callable[[bytes], None]) -> None:
        if kind in self._output:
            self._counts[kind] += len(payload)
            self._output[kind](payload)
        elif kind is Kind.DATA:
            self._record.write(payload)
        elif kind is Kind.WANTS_INPUTS and self._may_start:
            places = Places(self._bundle.project)
            with tempfile.TemporaryFile(dir=places.root) as scratch:
                for frame in parcel.pack(places.root, [places.config, places.cassette], scratch):
                    send(frame)
            send(parcel.frame(Kind.START, self._bundle.run.name.encode()))
