"""One exchange's way into the record. However it ends, it writes one line. It touches no socket."""

import time
from hashlib import sha256

from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.actions.observer import Memory, Observer
from shepdog_sidecar.dialects import Tap
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.proxy.recorder import Recorder
from shepdog_sidecar.record.chain import Line

# The chain holds no text of a model's, and neither does any file beside it.
_BODIES = ("request", "response", "arguments", "result", "more_calls")


class Witness:
    """It is shown what the agent sends and gets. Its `observer` is shown what the service answers."""

    def __init__(self, recorder: Recorder, memory: Memory, head: Head, caller: str | None = None) -> None:
        self.observer = Observer(head, memory)
        headers = head.headers
        kind, encoding = headers.get("content-type", ""), headers.get("content-encoding", "")
        self.tap = Tap(head.method, head.target, kind, encoding, reads_results=recorder.reads_results)
        self.flow: Flow | None = None
        # What the proxy adds to the line.
        self.fields: Line = {}
        self.request_bytes = 0
        self._recorder = recorder
        self._caller = caller
        self._target = Target(
            head.host, head.port, head.method, head.target.partition("?")[0].partition("#")[0]
        )
        self._began = time.monotonic()
        self._request_hash = sha256()
        self._response_bytes = 0
        self._status: int | None = None
        # Of the line, once it is written.
        self._seq: int | None = None

    def request_data(self, data: bytes) -> None:
        self._request_hash.update(data)
        self.request_bytes += len(data)
        self.tap.request_data(data)
        self.observer.request_data(data)

    def request_end(self) -> None:
        # A flow has more of a long request than the observer has, so it is the one to say.
        if self.flow and not self.flow.was_forwarded:
            self.flow.begin()
        else:
            self.observer.request_end()
        self.observer.protocol.on_late_result = self._late_result

    def respond(self, status: int, headers: dict[str, str]) -> None:
        self._status = status
        self.tap.response_start(status, headers.get("content-type", ""), headers.get("content-encoding", ""))

    def deliver(self, data: bytes) -> None:
        self._response_bytes += len(data)
        self.tap.response_data(data)

    def close(self, error: str | None) -> None:
        observer = self.observer
        observer.sent &= error != "upstream_refused"
        reading = self.tap.close(error is None)
        fields = {
            "scheme": observer.head.scheme,
            "status": self._status,
            "request_sha256": self._request_hash.hexdigest(),
            "request_bytes": self.request_bytes,
            "response_bytes": self._response_bytes,
            "latency_ms": round((time.monotonic() - self._began) * 1000, 1),
            **self.fields,
            **self._of_flow(error is None, is_model=reading.kind == "model"),
        }
        if error:
            fields["error"] = error
        if not observer.sent and fields.get("source") != "mock":
            fields["sent"] = False
        if reading.kind == "model":
            self._recorder.model_call(self._target, self._caller, reading, fields)
        else:
            self._seq = self._write("http", fields)
        for gap in self.flow.gaps if self.flow else ():
            self._recorder.note("gap", gap)

    def _late_result(self, own: Response) -> None:
        if self.flow:
            self.flow.late_result(own)
        if self._seq is not None:
            self._write(
                "outcome", {"of": self._seq, "status": own.status, **self._of_flow(True, is_model=False)}
            )

    def _write(self, kind: str, fields: Line) -> int:
        fields |= self._recorder.masked_names(self.observer.fields())
        seq = self._recorder.traffic(kind, self._target, self._caller, fields)
        if gap := self.observer.gap:
            self._recorder.traffic("gap", self._target, self._caller, {"reason": gap})
        return seq

    def _of_flow(self, delivered: bool, is_model: bool) -> Line:
        if not (flow := self.flow):
            return {}
        flow.is_model = is_model
        flow.end(delivered)
        if flow.entry is None:
            return flow.fields
        entry = {name: value for name, value in flow.entry.items() if not (is_model and name in _BODIES)}
        return flow.fields | self._recorder.store_exchange(entry)
