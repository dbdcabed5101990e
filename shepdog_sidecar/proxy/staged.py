"""The source for an exchange that a scenario has a hand in: a mock's answer, or a fault on a real one."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from mitmproxy import http

from shepdog_sidecar.dialects import decode
from shepdog_sidecar.policy.names import normal_path
from shepdog_sidecar.proxy.exchange import Exchange, Sink, Source
from shepdog_sidecar.proxy.messages import header_map, make_response
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.scenario.play import Play, Request, Response, Role

if TYPE_CHECKING:
    from shepdog_sidecar.scenario.stage import Stage

# The largest body that a scenario is shown.
MAX_BODY_BYTES = 8 * 1024 * 1024
_TOO_LARGE = f"A body on a scenario's route was over {MAX_BODY_BYTES >> 20} MiB or could not be decoded."


class Staged:
    def __init__(
        self, exchange: Exchange, stage: "Stage", role: Role, real: Callable[[Sink], Source]
    ) -> None:
        self._exchange = exchange
        self._stage = stage
        self._role = role
        self._make_real = real
        self._real: Source | None = None
        self._play: Play | None = None
        self._request = bytearray()
        self._head: http.Response | None = None
        self._body = bytearray()
        self._trailers: http.Headers | None = None
        # Whether the real response is held back until it is whole.
        self._holding = False
        self._unread = False
        self._meant: Response | None = None
        # The real response that was held back, as the scenario was shown it.
        self._unchanged: Response | None = None
        self._timer: asyncio.TimerHandle | None = None

    def send(self, data: bytes) -> None:
        if self._real:
            self._real.send(data)
            return
        self._request += data
        if len(self._request) > MAX_BODY_BYTES:
            self._pass_unread()

    def end(self, trailers: http.Headers | None) -> None:
        if not self._real:
            self._begin()
        if self._real:
            self._real.end(trailers)

    def _begin(self) -> None:
        call = self._exchange.call
        body = _decoded(self._request, call.headers.get("content-encoding", ""))
        if body is None:
            self._pass_unread()
            return
        host, port, path = call.target.host, call.target.port, normal_path(call.target.path or "")
        query = call.full_path.partition("?")[2]
        play = self._stage.begin(
            Request(call.method, call.scheme, host, port, path, query, call.headers, body)
        )
        self._play = play
        self._exchange.annex = self._annex
        if self._role is Role.MOCK:
            self._exchange.fields["source"] = "mock"
        if play.response is not None:
            if self._role is Role.WATCHED:
                self._exchange.fields["sent"] = False
            self._schedule(play, play.response)
        else:
            self._holding = play.rewrites or play.delay > 0 or play.ending != "whole"
            self._forward(self)

    def _pass_unread(self) -> None:
        self._note_gap()
        if self._role is Role.MOCK:
            self._exchange.answer_error(413, "bad_request", _TOO_LARGE)
        else:
            self._forward(self._exchange)

    def _forward(self, sink: Sink) -> None:
        self._real = self._make_real(sink)
        self._real.send(bytes(self._request))
        self._request.clear()

    def _note_gap(self) -> None:
        self._unread = True
        self._exchange.gateway.recorder.note("gap", {"reason": "scenario_body", "detail": _TOO_LARGE})

    def throttle(self, held: bool) -> None:
        if self._real:
            self._real.throttle(held)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._real:
            self._real.close()

    def respond(self, response: http.Response, empty: bool) -> None:
        self._head = response
        self._holding = self._holding and response.status_code != 101
        if not self._holding:
            self._exchange.respond(response, empty)

    def deliver(self, data: bytes) -> None:
        if not self._holding:
            self._exchange.deliver(data)
        if self._unread:
            return
        self._body += data
        if len(self._body) > MAX_BODY_BYTES:
            self._release_unread()

    def complete(self, trailers: http.Headers | None) -> None:
        real = None if self._unread else self._real_response()
        if real is None and not self._unread:
            self._release_unread()
        if real and self._play and self._holding:
            self._trailers, self._unchanged = trailers, real
            self._schedule(self._play, self._play.rewrite(real) if self._play.rewrites else real)
        else:
            self._meant = real
            self._exchange.complete(trailers)

    def fail(self, error: str) -> None:
        self._exchange.fail(error)

    def _real_response(self) -> Response | None:
        if not self._head:
            return None
        headers = header_map(self._head.headers)
        body = _decoded(self._body, headers.pop("content-encoding", ""))
        return None if body is None else Response(self._head.status_code, headers, body)

    def _release_unread(self) -> None:
        self._note_gap()
        if self._holding and self._head:
            self._holding = False
            self._exchange.respond(self._head, False)
            self._exchange.deliver(bytes(self._body))
        self._body.clear()

    def _schedule(self, play: Play, response: Response) -> None:
        if response.body and (self._exchange.call.method == "HEAD" or response.status in (204, 304)):
            response = replace(response, body=b"")
        self._meant = response
        if play.delay:
            self._timer = asyncio.get_running_loop().call_later(play.delay, self._perform, play, response)
        else:
            self._perform(play, response)

    def _perform(self, play: Play, response: Response) -> None:
        exchange, body = self._exchange, response.body
        if play.ending == "drop":
            exchange.fail("dropped")
        elif play.ending == "cut":
            exchange.respond(self._make_head(response, max(1, len(body))), False)
            exchange.deliver(body[: len(body) // 2])
            exchange.fail("cut")
        else:
            if self._head and response is self._unchanged:
                head, body = self._head, bytes(self._body)
            else:
                head = self._make_head(response, None if self._trailers else len(body))
            exchange.respond(head, not body and not self._trailers)
            exchange.deliver(body)
            exchange.complete(self._trailers)

    def _make_head(self, response: Response, length: int | None) -> http.Response:
        head = make_response(response.status, response.headers, length)
        # A scenario sees one value for each name, and cookies are the header that cannot be joined.
        cookies = self._head.headers.get_all("set-cookie") if self._head else []
        if cookies and "set-cookie" in response.headers:
            head.headers.set_all("set-cookie", cookies)
        return head

    def _annex(self, is_model: bool, whole: bool) -> Line:
        if not self._play:
            return {}
        entry = self._play.finish(self._meant, whole)
        if is_model:
            entry = {key: value for key, value in entry.items() if key not in ("request", "response")}
        fault = {"fault": self._play.fault} if self._play.fault else {}
        return {**fault, **self._exchange.gateway.recorder.store_exchange(entry)}


def _decoded(body: bytearray, encoding: str) -> bytes | None:
    # The answer to a HEAD, or a 304, names an encoding and has no body.
    return decode(bytes(body), encoding, MAX_BODY_BYTES) if body else b""
