"""The upstream connections of one agent connection. They end with it, as they would with no proxy."""

import asyncio

from shepdog_sidecar.proxy.channel import MAX_STREAMS, UpstreamChannel
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.messages import Call

# Host, port, TLS, and whether requests go to the upstream proxy as they are.
_Key = tuple[str, int, bool, bool]


class Pool:
    def __init__(self, gateway: Gateway, h2: bool) -> None:
        self._dialer = gateway.dialer
        self._h2 = h2
        self._channels: dict[UpstreamChannel, _Key] = {}
        # HTTP/2 requests that arrive together should share the connection that the first one opens.
        self._one_dial = asyncio.Lock()
        self._may_share = h2

    def take(self, call: Call) -> UpstreamChannel | None:
        key = self._key(call)
        for channel, its_key in self._channels.items():
            if its_key == key and channel.has_room and self._dialer.may_reuse(call.target, channel.addresses):
                return channel
        return None

    async def open(self, call: Call) -> UpstreamChannel:
        if self._may_share:
            async with self._one_dial:
                if self._may_share:
                    return self.take(call) or await self._dial(call)
        return await self._dial(call)

    async def _dial(self, call: Call) -> UpstreamChannel:
        key = _, _, tls, is_to_proxy = self._key(call)
        offers = ("h2", "http/1.1") if self._h2 else ("http/1.1",)
        link, addresses = await self._dialer.open(
            call.target, offers if tls else None, call.destination.certified_name, tunnels=not is_to_proxy
        )
        channel = UpstreamChannel(
            link, link.tls.alpn == "h2" if link.tls else self._h2, addresses, is_to_proxy
        )
        self._may_share = channel.is_h2
        self._prune()
        self._channels[channel] = key
        channel.start()
        return channel

    def _prune(self) -> None:
        for channel in list(self._channels):
            if channel.is_idle and (not channel.has_room or len(self._channels) > MAX_STREAMS):
                self.remove(channel)
                channel.close()

    def remove(self, channel: UpstreamChannel) -> None:
        self._channels.pop(channel, None)

    def close(self) -> None:
        for channel in self._channels:
            channel.close()
        self._channels.clear()

    def _key(self, call: Call) -> _Key:
        where = call.destination
        is_plain = self._dialer.proxy is not None and not (where.tls or self._h2)
        # Proxies drop an Upgrade header, so a WebSocket needs a tunnel. An offer of h2c is never passed on.
        stays_http = is_plain and call.headers.get("upgrade", "h2c").lower() == "h2c"
        return where.host, where.port, where.tls, stays_http and self._dialer.hands_over(call.target)
