"""Traffic that is not HTTP: relayed byte for byte, and recorded by its sizes."""

import asyncio
import time
from collections.abc import Callable

from shepdog_sidecar.dialects import SocketReading, SocketTap
from shepdog_sidecar.policy.egress import Refusal, Target
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.dial import Refused, Unreachable
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.link import IDLE_SECONDS, Link
from shepdog_sidecar.record.chain import Line

# A silent client may yet send HTTP, which rules with a path can allow and a 403 can explain.
_SECONDS_BEFORE_REFUSING_SILENCE = 5.0
_HTTP_ONLY = Refusal("mock", "a scenario's service speaks only HTTP", "Send it an HTTP request.")


class _Direction:
    """Copies what one link reads to the other."""

    def __init__(
        self, source: Link, sink: Link, watch: Callable[[bytes], None] | None, may_pass: Callable[[], bool]
    ) -> None:
        self.bytes = 0
        self.was_reset = False
        self._ended = False
        self._source = source
        self._sink = sink
        self._watch = watch
        self._may_pass = may_pass

    def on_data(self, data: bytes) -> None:
        if not self._may_pass():
            self._source.abort()
            return
        self.bytes += len(data)
        self._sink.write(data)
        if self._watch:
            self._watch(data)
        if self._sink.congested:
            self._source.hold(self._sink, True)

    def on_end(self, clean: bool) -> None:
        is_first, self._ended = not self._ended, True
        if clean and not self._sink.ended:
            self._sink.finish_writing()
        elif is_first and not clean and not self._sink.closed.done():
            self.was_reset = True
            self._sink.reset()
        else:
            self._source.close()
            self._sink.close()

    def on_drain(self) -> None:
        self._sink.hold(self._source, False)


class Opaque:
    def __init__(
        self, gateway: Gateway, destination: Destination, client: Link, protocol: str | None = None
    ) -> None:
        self._gateway = gateway
        self._destination = destination
        self._client = client
        self._target = Target(destination.host, destination.port)
        self._protocol = protocol or ("tls" if destination.tls else "tcp")
        self._began = time.monotonic()
        self._server: Link | None = None
        self._directions: list[_Direction] = []
        self._fields: Line = {}
        self._tap: SocketTap | None = None
        self._request = self._target

    @property
    def server_spoke(self) -> bool:
        return bool(self._server and self._server.early)

    async def let_server_speak(self) -> None:
        """The client is silent: dial, and wait until either side speaks or ends."""
        client = self._client
        if self._destination.is_mock(self._gateway):
            await client.gather(bool, IDLE_SECONDS)
            return
        try:
            server = await self._dial()
        except (Refused, Unreachable) as failure:
            if not await client.gather(bool, _SECONDS_BEFORE_REFUSING_SILENCE) and isinstance(
                failure, Refused
            ):
                self._refuse(failure.refusal)
            return
        either = [self._gateway.spawn(_first_word(link)) for link in (client, server)]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        for task in either:
            task.cancel()

    async def relay(self) -> None:
        try:
            await self.join(self._server or await self._dial())
        except Refused as refused:
            self._refuse(refused.refusal)
        except Unreachable:
            pass

    def read_socket(self, request: Target, tap: SocketTap) -> None:
        """Read a WebSocket's frames as they pass, in case a model speaks over it."""
        self._request, self._tap = request, tap

    async def join(self, server: Link) -> None:
        client, self._server = self._client, server
        self._gateway.unrecorded.add(self)
        tap = self._tap
        self._directions = [
            _Direction(client, server, tap.client_data if tap else None, self._gateway.recorder.can_write),
            _Direction(
                server,
                client,
                (lambda data: self._models(tap.server_data(data))) if tap else None,
                lambda: True,
            ),
        ]
        try:
            client.listen(self._directions[0])
            server.listen(self._directions[1])
            await asyncio.wait([client.closed, server.closed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._record()
            client.close()
            server.close()

    def hang_up(self) -> None:
        """Drop a connection that was dialled for a silent client and never relayed."""
        if self._server and not self._directions:
            self._server.abort()
            self._server = None
            self._record()

    def cut_short(self) -> None:
        self._fields["error"] = "run_ended"
        for link in (self._client, self._server):
            if link:
                link.abort()
        self._record()

    async def _dial(self) -> Link:
        gateway, destination = self._gateway, self._destination
        if destination.is_mock(gateway):
            raise Refused(_HTTP_ONLY)
        if refusal := destination.check_names() or gateway.dialer.check(self._target):
            raise Refused(refusal)
        if gateway.closed or not gateway.recorder.can_write():
            raise Unreachable("run_ended", "")
        alpn = ((destination.alpn,) if destination.alpn else ()) if destination.tls else None
        gateway.unrecorded.add(self)
        try:
            self._server, _ = await gateway.dialer.open(self._target, alpn, destination.certified_name)
        except Refused:
            gateway.unrecorded.discard(self)
            raise
        except Unreachable as failure:
            self._fields["error"] = failure.error
            if failure.notice:
                self._fields["notice"] = gateway.notice(failure.notice)
            self._record()
            self._fields.clear()
            raise
        return self._server

    def _refuse(self, refusal: Refusal) -> None:
        self._gateway.recorder.denied(self._target, self._protocol, refusal, self._destination.caller)

    def _models(self, readings: list[SocketReading]) -> None:
        for each in readings:
            self._fields["model_responses"] = self._fields.get("model_responses", 0) + 1
            fields = {
                "scheme": "wss" if self._destination.tls else "ws",
                "status": 101,
                "request_sha256": each.request_sha256,
                "request_bytes": each.request_bytes,
                "response_bytes": each.response_bytes,
            }
            # As over HTTP, the response that passes the budget of tokens is still delivered.
            refusal = self._gateway.admit()
            self._gateway.recorder.model_call(self._request, self._destination.caller, each.reading, fields)
            if refusal:
                self.cut_short()

    def _record(self) -> None:
        if self not in self._gateway.unrecorded:
            return
        self._gateway.unrecorded.remove(self)
        if self._tap:
            self._models(self._tap.close())
        sent, received = (each.bytes for each in self._directions) if self._directions else (0, 0)
        if self._directions and self._directions[1].was_reset:
            self._fields.setdefault("error", "upstream_reset")
        fields = {
            "protocol": self._protocol,
            "request_bytes": sent,
            "response_bytes": received,
            "latency_ms": round((time.monotonic() - self._began) * 1000, 1),
            **self._fields,
        }
        self._gateway.recorder.traffic("opaque", self._target, self._destination.caller, fields)


async def _first_word(link: Link) -> None:
    await link.gather(bool, IDLE_SECONDS)
