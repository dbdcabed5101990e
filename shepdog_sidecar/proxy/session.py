"""One HTTP connection from the agent: each request is judged, then given to whoever answers it."""

import asyncio
from collections.abc import Callable

from mitmproxy import http

from shepdog_sidecar.dialects import SocketTap
from shepdog_sidecar.policy.egress import Refusal
from shepdog_sidecar.proxy.channel import AgentChannel
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.exchange import Exchange, Sink, Source
from shepdog_sidecar.proxy.forwarder import Forwarder
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.intercepted import Intercepted
from shepdog_sidecar.proxy.link import IDLE_SECONDS, Link
from shepdog_sidecar.proxy.messages import Call
from shepdog_sidecar.proxy.pool import Pool
from shepdog_sidecar.proxy.recorder import RECORD_FAILED
from shepdog_sidecar.proxy.relay import Opaque

_DRAIN_POLL_SECONDS = 0.05
_TUNNEL = Refusal(
    "tunnel",
    "a tunnel through another proxy would hide its destination",
    "Have the agent connect directly.",
)


class Session:
    def __init__(
        self, gateway: Gateway, link: Link, h2: bool, locate: Callable[[http.Request], Destination]
    ) -> None:
        self._gateway = gateway
        self._locate = locate
        self._channel = AgentChannel(link, h2, self._on_request)
        self._pool = Pool(gateway, h2)
        self._was_used = False

    async def run(self) -> None:
        channel = self._channel
        try:
            channel.start()
            await self._until_unwanted()
            while not (channel.is_idle or channel.link.closed.done()):
                await asyncio.sleep(_DRAIN_POLL_SECONDS)
            channel.close()
            if channel.lingering:
                await asyncio.wait(channel.lingering)
        finally:
            channel.close()
            self._pool.close()

    async def _until_unwanted(self) -> None:
        """A connection that asks nothing, or never finishes asking, must not keep its place for ever."""
        ends = [self._channel.link.closed, self._gateway.closing]
        while not any(end.done() for end in ends):
            self._was_used = not self._channel.is_idle
            await asyncio.wait(ends, timeout=IDLE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not self._was_used:
                return

    def _on_request(self, stream: int, request: http.Request, empty: bool) -> None:
        self._was_used = True
        gateway = self._gateway
        if gateway.closed:
            self._channel.close()
            return
        call = Call.read(request, empty, self._locate(request))
        exchange = Exchange(gateway, self._channel, stream, call)
        head = exchange.witness.observer.head
        claimers = [each for each in gateway.interceptors if each.claims(head)]
        refusal = call.destination.refusal or (
            _TUNNEL if call.method == "CONNECT" else call.destination.check_names(*call.named_hosts())
        )
        if not (refusal or any(each.stands_in for each in claimers)):
            refusal = gateway.dialer.check(call.target)
        if not gateway.recorder.can_write():
            exchange.turn_away(RECORD_FAILED)
        elif refusal := refusal or gateway.admit():
            exchange.refuse(refusal)
        elif not call.is_well_formed():
            exchange.answer_error(400, "bad_request", "this request is not well-formed HTTP")
        elif claimers:
            exchange.start(Intercepted(exchange, claimers, lambda sink: self._forwarder(exchange, sink)))
            exchange.ask_for_body()
        else:
            exchange.start(self._forwarder(exchange, exchange))

    def _forwarder(self, exchange: Exchange, sink: Sink) -> Source:
        return Forwarder(exchange, sink, self._pool, self._upgrade)

    def _upgrade(self, call: Call, headers: dict[str, str], server: Link) -> None:
        is_socket = headers.get("upgrade", "").lower() == "websocket"
        protocol = "websocket" if is_socket else "upgrade"
        opaque = Opaque(self._gateway, call.destination, self._channel.detach(), protocol)
        if is_socket:
            extensions = headers.get("sec-websocket-extensions", "")
            tap = SocketTap(call.full_path, extensions, reads_results=self._gateway.recorder.reads_results)
            opaque.read_socket(call.target, tap)
        self._gateway.spawn(opaque.join(server))
