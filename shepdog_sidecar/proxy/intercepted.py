"""The source for an exchange that interceptors have claimed. It joins their flow to real connections."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from mitmproxy import http

from shepdog_sidecar.actions.messages import Response
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.proxy.exchange import Exchange, Sink, Source
from shepdog_sidecar.proxy.messages import header_map, make_headers, make_response
from shepdog_sidecar.text import printable

log = logging.getLogger(__name__)

# A gRPC call that streams may wait for an answer before it sends more, so its end is not waited for.
_STREAM_SECONDS = 0.25


class Intercepted:
    """To the exchange it is a source, and to the flow its ends."""

    def __init__(
        self, exchange: Exchange, interceptors: Sequence[Interceptor], real: Callable[[Sink], Source]
    ) -> None:
        self._exchange = exchange
        self._make_real = real
        self._real: Source | None = None
        self._timers: list[asyncio.TimerHandle] = []
        self._flow = exchange.witness.flow = Flow(
            exchange.witness.observer, interceptors, _Ends(self, exchange)
        )
        self.service = _Service(self._flow, exchange)
        if self._flow.head.media_type.startswith("application/grpc"):
            self.later(_STREAM_SECONDS, lambda: self._flow.begin(is_whole=False))

    def send(self, data: bytes) -> None:
        if self._real:
            self._real.send(data)
        else:
            self._flow.request_data(data)

    def end(self, trailers: http.Headers | None) -> None:
        if self._real:
            self._real.end(trailers)

    def throttle(self, held: bool) -> None:
        if self._real:
            self._real.throttle(held)

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        if self._real:
            self._real.close()

    def forward(self, body: bytes) -> None:
        self._real = self._make_real(self.service)
        self._real.send(body)

    def later(self, seconds: float, then: Callable[[], None]) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(seconds, then))


class _Service:
    """Takes the real response."""

    def __init__(self, flow: Flow, exchange: Exchange) -> None:
        self.head: tuple[http.Response, bool] | None = None
        self.trailers: http.Headers | None = None
        self.deliver = flow.service_data
        self.fail = exchange.fail
        self._flow = flow

    def respond(self, response: http.Response, empty: bool) -> None:
        self.head = response, empty
        self._flow.service_head(response.status_code, header_map(response.headers))

    def complete(self, trailers: http.Headers | None) -> None:
        self.trailers = trailers
        self._flow.service_end(header_map(trailers) if trailers else {})


class _Ends:
    def __init__(self, source: Intercepted, exchange: Exchange) -> None:
        self.forward, self.later = source.forward, source.later
        self.deliver, self.fail = exchange.deliver, exchange.fail
        self._source = source
        self._exchange = exchange

    def respond(self, response: Response | None, length: int | None) -> None:
        real = self._source.service.head
        if response is None:
            assert real
            self._exchange.respond(*real)
            return
        head = make_response(response.status, response.headers, length)
        # An interceptor sees one value for each name, and cookies are the header that cannot be joined.
        cookies = real[0].headers.get_all("set-cookie") if real else []
        if cookies and "set-cookie" in response.headers:
            head.headers.set_all("set-cookie", cookies)
        self._exchange.respond(head, length == 0)

    def complete(self, trailers: dict[str, str] | None) -> None:
        real = self._source.service.trailers
        self._exchange.complete(real if trailers is None else make_headers(trailers) or None)

    def refuse(self, status: int, error: str, message: str) -> None:
        log.error("%s", printable(message))
        self._exchange.answer_error(status, error, message)
