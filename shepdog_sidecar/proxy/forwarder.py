"""The source that sends a request to its real server, and streams the response back."""

import asyncio
from collections.abc import Callable

from mitmproxy import http

from shepdog_sidecar.policy.secrets import Injection, Scrubber, Unfilled
from shepdog_sidecar.policy.upstream import UpstreamProxy
from shepdog_sidecar.proxy.channel import Cause, UpstreamChannel
from shepdog_sidecar.proxy.dial import Refused, Unreachable, proxy_failure
from shepdog_sidecar.proxy.exchange import Exchange, Sink
from shepdog_sidecar.proxy.link import Link
from shepdog_sidecar.proxy.messages import Call, header_map, outgoing
from shepdog_sidecar.proxy.pool import Pool
from shepdog_sidecar.proxy.recorder import RECORD_FAILED
from shepdog_sidecar.proxy.upstream import address_to_proxy, login_scrubber, why_407


class Forwarder:
    def __init__(
        self,
        exchange: Exchange,
        sink: Sink,
        pool: Pool,
        upgrade: Callable[[Call, dict[str, str], Link], None],
    ) -> None:
        self._exchange = exchange
        self._witness = exchange.witness
        self._observer = exchange.witness.observer
        # Until a connection has taken its head.
        self._observer.sent = False
        self._sink = sink
        self._pool = pool
        self._upgrade = upgrade
        self._channel: UpstreamChannel | None = None
        self._stream = 0
        self._dialing: asyncio.Task[None] | None = None
        self._waiting: list[bytes] = []
        self._trailers: http.Headers | None = None
        self._request_ended = self._holding = self._is_answered = False
        self._scrubber: Scrubber | None = None
        # The upstream proxy, if it reads this request and may be the one to answer.
        self._proxy: UpstreamProxy | None = None
        self._unfilled: Unfilled | None = None
        self._upgraded: dict[str, str] | None = None
        if channel := pool.take(exchange.call):
            self._begin(channel)
        else:
            self._dialing = exchange.gateway.spawn(self._dial())

    async def _dial(self) -> None:
        exchange = self._exchange
        try:
            channel = await self._pool.open(exchange.call)
        except Refused as refused:
            self._dialing = None
            exchange.refuse(refused.refusal)
        except Unreachable as failure:
            self._dialing = None
            self._give_up(failure)
        else:
            self._dialing = None
            if exchange.gateway.recorder.can_write():
                self._begin(channel)
            else:
                exchange.turn_away(RECORD_FAILED)

    def _give_up(self, failure: Unreachable) -> None:
        self._note(failure.notice)
        message = f"{self._exchange.call.target.authority}: {failure.detail}"
        self._exchange.answer_error(502, failure.error, message)

    def _note(self, notice: str) -> None:
        if notice:
            self._witness.fields["notice"] = self._exchange.gateway.notice(notice)

    def _begin(self, channel: UpstreamChannel) -> None:
        if not channel.open:
            self._sink.fail("upstream_closed")
            return
        call = self._exchange.call
        request = outgoing(call, channel.is_h2, was_continued=self._sink is not self._exchange)
        if channel.link.tls:
            self._inject(request)
        if secrets := self._exchange.gateway.secrets:
            self._unfilled = Unfilled(secrets, call.target, bool(channel.link.tls))
            self._unfilled.head(request.data.path, request.headers.fields)
        if channel.is_to_proxy and (proxy := self._exchange.gateway.dialer.proxy):
            self._proxy = proxy
            address_to_proxy(request, call.target, proxy.login)
        self._channel = channel
        self._observer.sent = True
        self._stream = channel.send_request(request, call.empty, self)
        for data in self._waiting:
            self._send_on(channel, data)
        self._waiting.clear()
        if self._request_ended:
            channel.send_end(self._stream, self._trailers)
        self.on_drain()

    def _inject(self, request: http.Request) -> None:
        gateway, call = self._exchange.gateway, self._exchange.call
        if not (secrets := [secret for secret in gateway.secrets if secret.is_for(call.target)]):
            return
        injection = Injection(secrets, request.data.path, request.headers.fields)
        if not injection.names:
            return
        self._scrubber = injection
        request.data.path, request.headers.fields = injection.path, injection.headers
        # An echo of the value can be starred out only in a body that is not compressed.
        request.headers["accept-encoding"] = "identity"
        for name in injection.names:
            gateway.recorder.traffic("injected", call.target, call.destination.caller, {"secret": name})

    def send(self, data: bytes) -> None:
        if self._channel:
            self._send_on(self._channel, data)
        else:
            self._waiting.append(data)
        if not self._holding and (not self._channel or self._channel.backed_up(self._stream)):
            self._holding = True
            self._exchange.hold_request(True)

    def _send_on(self, channel: UpstreamChannel, data: bytes) -> None:
        if self._unfilled:
            self._unfilled.data(data)
        channel.send_data(self._stream, data)

    def end(self, trailers: http.Headers | None) -> None:
        self._request_ended, self._trailers = True, trailers
        if self._channel:
            self._channel.send_end(self._stream, trailers)

    def throttle(self, held: bool) -> None:
        if self._channel:
            self._channel.hold(self._stream, held)

    def close(self) -> None:
        if self._dialing:
            self._dialing.cancel()
            # A firewall that drops packets outlasts most clients' patience.
            self._note(self._exchange.gateway.dialer.hint(self._exchange.call.target))
        channel, self._channel = self._channel, None
        if channel:
            channel.reset(self._stream)

    def on_interim(self, response: http.Response) -> None:
        if self._sink is self._exchange:
            self._scrub_head(response)
            self._exchange.interim(response)

    def _scrub_head(self, response: http.Response) -> None:
        if self._scrubber:
            response.headers.fields = self._scrubbed(response.headers, self._scrubber)
            response.data.reason = self._scrubber.scrub(response.data.reason)

    def on_response(self, response: http.Response, empty: bool) -> None:
        self._is_answered = True
        if (proxy := self._proxy) and response.data.status_code == 407:
            # To the agent, a 407 would seem to come from the server.
            why = why_407(response.headers.get_all("proxy-authenticate"), proxy.login)
            self._give_up(proxy_failure(proxy, why))
            return
        if proxy and proxy.login and response.data.status_code >= 300:
            self._scrubber = login_scrubber(proxy.login)
        if self._unfilled and (notice := self._unfilled.notice(response.data.status_code)):
            self._witness.fields["notice"] = notice
        self._scrub_head(response)
        if response.data.status_code == 101:
            if "upgrade" not in self._exchange.call.request.headers or not self._request_ended:
                self._sink.fail("upstream_malformed")
                return
            self._upgraded = header_map(response.headers)
        self._observer.response_start(response.data.status_code, header_map(response.data.headers))
        self._sink.respond(response, empty)

    def on_data(self, data: bytes) -> None:
        self._deliver(self._scrubber.scrub_stream(data) if self._scrubber else data)

    def _deliver(self, data: bytes) -> None:
        self._observer.response_data(data)
        self._sink.deliver(data)

    def on_end(self, trailers: http.Headers | None) -> None:
        channel, self._channel = self._channel, None
        if not channel:
            return
        if self._request_ended:
            channel.forget(self._stream)
        else:
            # The server answered early. The line is written now, so no more of the request may leave.
            self._witness.fields["request_cut"] = True
            channel.reset(self._stream)
        if self._scrubber:
            self._deliver(self._scrubber.rest())
            trailers = trailers and http.Headers(self._scrubbed(trailers, self._scrubber))
        self._observer.response_end(header_map(trailers) if trailers else {})
        self._sink.complete(trailers)
        if self._upgraded is not None and channel.open:
            self._pool.remove(channel)
            self._upgrade(self._exchange.call, self._upgraded, channel.detach())

    def on_broken(self, cause: Cause) -> None:
        channel, self._channel = self._channel, None
        was_kept = channel and not channel.is_h2 and channel.requests > 1
        if was_kept and cause != "malformed" and not self._is_answered:
            self._exchange.may_be_retried = self._exchange.call.method in ("GET", "HEAD")
        self._sink.fail(f"upstream_{cause}")

    def on_drain(self) -> None:
        if self._holding and self._channel and not self._channel.backed_up(self._stream):
            self._holding = False
            self._exchange.hold_request(False)

    @staticmethod
    def _scrubbed(headers: http.Headers, injection: Scrubber) -> tuple[tuple[bytes, bytes], ...]:
        return tuple((name, injection.scrub(value)) for name, value in headers.fields)
