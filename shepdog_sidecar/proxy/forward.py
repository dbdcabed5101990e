"""The front door of `serve`: a forward proxy, where the caller is the proxy username."""

import base64
import hmac
import re
import socket
from collections.abc import Mapping

from mitmproxy import http
from mitmproxy.net.http import http1

from shepdog_sidecar.policy.egress import Refusal, Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.proxy.accept import FIRST_MESSAGE_SECONDS, accepted, serve_link
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.link import IDLE_SECONDS
from shepdog_sidecar.proxy.session import Session

ANONYMOUS = "anonymous"
_HEAD_END = re.compile(rb"\r?\n\r?\n")

_CREDENTIALS = Refusal(
    "credentials", "--callers requires a token", "Use the proxy as http://CALLER:TOKEN@HOST:PORT."
)
_NOT_PROXIED = Refusal("loop", "the proxy's own listener", "Set it as the client's proxy; do not call it.")


class ForwardDoor:
    def __init__(self, gateway: Gateway, tokens: Mapping[str, str] | None) -> None:
        self._gateway = gateway
        self._tokens = tokens

    async def serve(self, connection: socket.socket) -> None:
        async with accepted(connection) as client:
            if not await client.gather(bool, IDLE_SECONDS):
                return
            await client.gather(_is_decided, FIRST_MESSAGE_SECONDS)
            end = _HEAD_END.search(client.early) if client.early.startswith(b"CONNECT ") else None
            if end and (tunnel := self._tunnel(client.early[: end.start()])):
                client.take(end.end())
                client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await serve_link(self._gateway, client, tunnel)
            else:
                # A tunnel that is refused goes this way too, for its 403 or 407 and its line.
                await Session(self._gateway, client, False, self._locate).run()

    def _tunnel(self, head: bytes) -> Destination | None:
        try:
            destination = self._locate(http1.read_request_head(re.split(rb"\r?\n", head)))
        except ValueError:
            return None
        return None if destination.refusal else destination

    def _locate(self, request: http.Request) -> Destination:
        caller = self._caller(request.headers.get("proxy-authorization", ""))
        host, port = normal_host(request.data.host), request.data.port
        refusal = _CREDENTIALS if caller is None else None if host else _NOT_PROXIED
        if not refusal and request.method == "CONNECT":
            refusal = self._gateway.dialer.check_tunnel(Target(host, port))
        return Destination(host, port, caller or ANONYMOUS, request.data.scheme == b"https", refusal=refusal)

    def _caller(self, authorization: str) -> str | None:
        scheme, _, encoded = authorization.partition(" ")
        try:
            credentials = base64.b64decode(encoded).decode() if scheme.lower() == "basic" else ""
        except ValueError:
            credentials = ""
        name, _, token = credentials.partition(":")
        if self._tokens is None:
            return name
        expected = self._tokens.get(name)
        return name if expected and hmac.compare_digest(token.encode(), expected.encode()) else None


def _is_decided(start: bytes) -> bool:
    return not b"CONNECT ".startswith(start[:8]) or _HEAD_END.search(start) is not None
