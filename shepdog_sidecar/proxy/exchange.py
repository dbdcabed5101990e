"""One request and its response, as the agent sees them. However it ends, it writes one line."""

import asyncio
import json
from typing import Protocol

from mitmproxy import http

from shepdog_sidecar.actions.messages import Head
from shepdog_sidecar.policy.egress import Refusal
from shepdog_sidecar.proxy.channel import AgentChannel, Cause
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.messages import Call, header_map, make_continue, make_response
from shepdog_sidecar.proxy.witness import Witness
from shepdog_sidecar.record.chain import Line

# SDKs take a model stream's last event for its end. That event waits this long, at most, for the real
# end, so that the line is written first.
_LAST_EVENT_SECONDS = 0.1
_LINGER_SECONDS = 3.0
_MAX_LAST_EVENT_BYTES = 1024 * 1024


class Source(Protocol):
    """Takes the request, and has the response made: by a server, or by interceptors."""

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
        target = call.target
        head = Head(call.method, call.scheme, target.host, target.port, call.full_path, call.headers)
        self.witness = Witness(gateway.recorder, gateway.memory, head, call.destination.caller)
        # Done once the line is written, where that is after the agent has left.
        self.lingering: asyncio.Future[None] | None = None
        self._channel = channel
        self._stream = stream
        self._source: Source | None = None
        # The server dropped a kept connection before it answered a read, which clients then send again.
        self.may_be_retried = False
        self._awaits_continue = call.expects_continue
        self._throttled = self._is_answered = False
        self._last_event = b""
        self._timer: asyncio.TimerHandle | None = None
        gateway.unrecorded.add(self)
        channel.attach(stream, self)

    def start(self, source: Source) -> None:
        self._source = source

    def ask_for_body(self) -> None:
        """Give the leave that an upload waits for, where no server will be asked for it."""
        if self._awaits_continue:
            self.interim(make_continue())

    def hold_request(self, held: bool) -> None:
        if self.open:
            self._channel.hold(self._stream, held)

    def on_data(self, data: bytes) -> None:
        self._awaits_continue = False
        self.witness.request_data(data)
        if self._source:
            self._source.send(data)

    def on_end(self, trailers: http.Headers | None) -> None:
        if not self._source:
            return
        # HTTP/2 can end a body short of its length. An HTTP/1 server would go on into the next request.
        if self.call.headers.get("content-length") not in (None, str(self.witness.request_bytes)):
            # That is how curl gives up an upload that has been refused, and it still wants the refusal.
            if not self._is_answered:
                self.fail("client_malformed")
            return
        self.witness.request_end()
        if self._source:
            self._source.end(trailers)

    def on_broken(self, cause: Cause) -> None:
        witness = self.witness
        if cause == "malformed" or witness.tap.expects_model or not (self._source and self.open):
            self._close("client_malformed" if cause == "malformed" else "client_closed")
        elif witness.observer.is_worth_waiting_for:
            self._linger(self._source)
        else:
            self._close("client_closed")

    def _linger(self, source: Source) -> None:
        """Stay to hear what a write did, though the agent will not."""
        loop = asyncio.get_running_loop()
        self.lingering = loop.create_future()
        self._channel.lingering.add(self.lingering)
        self.lingering.add_done_callback(self._channel.lingering.discard)
        self._timer = loop.call_later(_LINGER_SECONDS, self.fail, "client_closed")
        source.throttle(False)

    def on_drain(self) -> None:
        if self._throttled and self._source and not self._channel.backed_up(self._stream):
            self._throttled = False
            self._source.throttle(False)

    def interim(self, response: http.Response) -> None:
        # They are only hints, so a server's flood of them need not wait in our memory.
        if not self.open or self.lingering or self._channel.backed_up(self._stream):
            return
        self._awaits_continue &= response.data.status_code != 100
        if not self.call.request.is_http10:
            self._channel.send_interim(self._stream, response)

    def respond(self, response: http.Response, empty: bool) -> None:
        if not self.open or self.lingering:
            return
        if self._awaits_continue and not self._channel.is_h2 and response.data.status_code != 101:
            # There is no telling whether the agent's next bytes would be this body or another request.
            response.headers["connection"] = "close"
        self._is_answered = True
        self.witness.respond(response.data.status_code, header_map(response.data.headers))
        self._channel.send_response(self._stream, response, empty)

    def deliver(self, data: bytes) -> None:
        if not self.open or self.lingering:
            return
        self.witness.deliver(data)
        if self._last_event or (self.witness.tap.finished and not self._timer):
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
        if self._close(None):
            self._channel.send_end(self._stream, trailers)

    def fail(self, error: str) -> None:
        """Break off the way the server did, so that the agent's own error handling is what runs."""
        if self._close(error):
            self._channel.reset(self._stream, retry=self.may_be_retried or error == "upstream_refused")

    def cut_short(self) -> None:
        self.fail("run_ended")

    def answer_error(self, status: int, error: str, message: str) -> None:
        """Say why there is no real response. The line's status stays null."""
        self.witness.observer.sent = False
        if self._close(error):
            self._answer(status, {"message": f"shepdog-sidecar: {message}", "type": error})

    def turn_away(self, message: str) -> None:
        """Refuse with no line, since none can be written."""
        if self._leave():
            self._answer(503, {"message": f"shepdog-sidecar: {message}", "type": "record_failed"})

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
        self.witness.close("client_closed" if self.lingering else error)
        if self._timer:
            self._timer.cancel()
            if self._last_event and error not in ("client_closed", "client_malformed"):
                self._send_last_event()
        if self.lingering:
            self.lingering.set_result(None)
        return not self.lingering
