"""One request and its response, as the agent sees them. However it ends, it writes one line."""

import asyncio
import json
import time
from collections.abc import Callable
from hashlib import sha256
from typing import Protocol

from mitmproxy import http

from shepdog_sidecar.dialects import Tap
from shepdog_sidecar.policy.egress import Refusal
from shepdog_sidecar.proxy.channel import AgentChannel, Cause
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.messages import Call, header_map, make_response
from shepdog_sidecar.record.chain import Line

# SDKs take a model stream's last event for its end. That event waits this long, at most, for the real
# end, so that the line is written first.
_LAST_EVENT_SECONDS = 0.1
_MAX_LAST_EVENT_BYTES = 1024 * 1024


class Source(Protocol):
    """Takes the request, and has the response made: by a server, a scenario or a cassette."""

    def send(self, data: bytes) -> None: ...

    def end(self, trailers: http.Headers | None) -> None: ...

    def throttle(self, held: bool) -> None: ...

    def close(self) -> None:
        """The exchange is over, however it went."""


class Sink(Protocol):
    """Takes the response."""

    def respond(self, response: http.Response, empty: bool) -> None: ...

    def deliver(self, data: bytes) -> None: ...

    def complete(self, trailers: http.Headers | None) -> None: ...

    def fail(self, error: str) -> None: ...


class Exchange:
    def __init__(self, gateway: Gateway, channel: AgentChannel, stream: int, call: Call) -> None:
        self.gateway = gateway
        self.call = call
        self.open = True
        # What a source adds to the line.
        self.fields: Line = {}
        # Given whether the line is a model's and whether the response was whole; returns more fields.
        self.annex: Callable[[bool, bool], Line] | None = None
        self._channel = channel
        self._stream = stream
        self._source: Source | None = None
        self._began = time.monotonic()
        self._request_hash = sha256()
        self._request_bytes = self._response_bytes = 0
        self._status: int | None = None
        self._throttled = False
        self._last_event = b""
        self._timer: asyncio.TimerHandle | None = None
        headers = call.headers
        kind, encoding = headers.get("content-type", ""), headers.get("content-encoding", "")
        self._tap = Tap(call.method, call.full_path, kind, encoding)
        gateway.unrecorded.add(self)
        channel.attach(stream, self)

    def start(self, source: Source) -> None:
        self._source = source
        if self.call.expects_continue:
            self._channel.send_continue(self._stream)

    def hold_request(self, held: bool) -> None:
        if self.open:
            self._channel.hold(self._stream, held)

    def on_data(self, data: bytes) -> None:
        self._request_hash.update(data)
        self._request_bytes += len(data)
        self._tap.request_data(data)
        if self._source:
            self._source.send(data)

    def on_end(self, trailers: http.Headers | None) -> None:
        if not self._source:
            return
        # HTTP/2 can end a body short of its length. An HTTP/1 server would go on into the next request.
        if self.call.headers.get("content-length") not in (None, str(self._request_bytes)):
            self.fail("client_malformed")
        else:
            self._source.end(trailers)

    def on_broken(self, cause: Cause) -> None:
        self._close("client_malformed" if cause == "malformed" else "client_closed")

    def on_drain(self) -> None:
        if self._throttled and self._source and not self._channel.backed_up(self._stream):
            self._throttled = False
            self._source.throttle(False)

    def respond(self, response: http.Response, empty: bool) -> None:
        if not self.open:
            return
        self._status = response.data.status_code
        headers = header_map(response.data.headers)
        self._note_grpc(headers)
        self._tap.response_start(
            self._status, headers.get("content-type", ""), headers.get("content-encoding", "")
        )
        self._channel.send_response(self._stream, response, empty)

    def deliver(self, data: bytes) -> None:
        if not self.open:
            return
        self._response_bytes += len(data)
        self._tap.response_data(data)
        if self._last_event or (self._tap.finished and not self._timer):
            self._timer = self._timer or asyncio.get_running_loop().call_later(
                _LAST_EVENT_SECONDS, self._send_last_event
            )
            self._last_event += data
            if len(self._last_event) <= _MAX_LAST_EVENT_BYTES:
                return
            data, self._last_event = self._last_event, b""
        self._channel.send_data(self._stream, data)
        if not self._throttled and self._source and self._channel.backed_up(self._stream):
            self._throttled = True
            self._source.throttle(True)

    def complete(self, trailers: http.Headers | None) -> None:
        if trailers:
            self._note_grpc(header_map(trailers))
        if self._close(None):
            self._channel.send_end(self._stream, trailers)

    def fail(self, error: str) -> None:
        """Break off the way the server did, so that the agent's own error handling is what runs."""
        if self._close(error):
            self._channel.reset(self._stream, retry=error == "upstream_refused")

    def cut_short(self) -> None:
        self.fail("run_ended")

    def answer_error(self, status: int, error: str, message: str) -> None:
        """Say why there is no real response. The line's status stays null."""
        self.fields["sent"] = False
        if self._close(error):
            self._answer(status, {"message": f"shepdog-sidecar: {message}", "type": error})

    def refuse(self, refusal: Refusal) -> None:
        if not self._leave():
            return
        self.gateway.recorder.denied(self.call.target, "http", refusal, self.call.destination.caller)
        message = f"shepdog-sidecar refused this request: {refusal.rule}. {refusal.remedy}"
        body = {"message": message, "type": "denied", "rule": refusal.rule}
        if refusal.reason == "credentials":
            self._answer(407, body, {"proxy-authenticate": 'Basic realm="shepdog-sidecar"'})
        else:
            self._answer(403, body)

    def _answer(self, status: int, error: Line, headers: dict[str, str] | None = None) -> None:
        headers = {"content-type": "application/json", **(headers or {})}
        is_last = self.call.expects_continue or self.call.method == "CONNECT" or status in (400, 407)
        if is_last and not self._channel.is_h2:
            headers["connection"] = "close"
        body = json.dumps({"error": error}).encode()
        empty = self.call.method == "HEAD"
        self._channel.send_response(self._stream, make_response(status, headers, len(body)), empty)
        self._channel.send_data(self._stream, b"" if empty else body)
        self._channel.send_end(self._stream, None)

    def _send_last_event(self) -> None:
        data, self._last_event = self._last_event, b""
        self._channel.send_data(self._stream, data)

    def _note_grpc(self, headers: dict[str, str]) -> None:
        status = headers.get("grpc-status", "")
        if status.isdecimal() and len(status) <= 2:
            self.fields["grpc_status"] = int(status)

    def _leave(self) -> bool:
        if not self.open:
            return False
        self.open = False
        self.gateway.unrecorded.discard(self)
        self._channel.forget(self._stream)
        source, self._source = self._source, None
        if source:
            source.close()
        return True

    def _close(self, error: str | None) -> bool:
        if not self._leave():
            return False
        reading = self._tap.close(error is None)
        fields = {
            "scheme": self.call.scheme,
            "status": self._status,
            "request_sha256": self._request_hash.hexdigest(),
            "request_bytes": self._request_bytes,
            "response_bytes": self._response_bytes,
            "latency_ms": round((time.monotonic() - self._began) * 1000, 1),
            **self.fields,
        }
        if error:
            fields["error"] = error
        annex, self.annex = self.annex, None
        if annex:
            fields |= annex(reading.kind == "model", error is None)
        self.gateway.record_reading(self.call.target, self.call.destination.caller, reading, fields)
        if self._timer:
            self._timer.cancel()
            if error not in ("client_closed", "client_malformed"):
                self._send_last_event()
        return True
