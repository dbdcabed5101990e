"""HTTP/1.1 to the agent's port, over sockets that were made in the pen."""

import asyncio
import contextlib
import email.message
import io
import re
import socket
import urllib.request
import urllib.response
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy

import h11

from shepdog_sidecar.drivers.driver import NoReply
from shepdog_sidecar.pen.addresses import PEN_V4

# Gives an unconnected TCP socket of this family in the pen, or None if the pen has no such family.
NewSocket = Callable[[int], socket.socket | None]

MAX_REPLY_BYTES = 16 * 1024 * 1024
# A server may bind its own host name, or IPv6 alone.
_ADDRESSES = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"), (socket.AF_INET, PEN_V4))
_RETRY_SECONDS = 0.05
# Some servers leave a stream open after its last event.
_LAST_EVENT = re.compile(rb"(?:\A|\n)data: ?\[DONE\]\r?\n\s*\Z")


@dataclass(frozen=True)
class Response:
    status: int
    headers: email.message.Message
    text: str

    @property
    def is_events(self) -> bool:
        return self.headers.get_content_type() == "text/event-stream"

    def good(self) -> "Response":
        if not 200 <= self.status < 300:
            raise NoReply("status", self.headers.get("location") or self.text, self.status)
        return self


class Client:
    """One connection a request, so that no request meets a connection that the server has just closed."""

    def __init__(self, new_socket: NewSocket, port: int) -> None:
        self._new_socket = new_socket
        self._port = port
        self._ready: socket.socket | None = None
        # A browser too sends a `Secure` cookie to localhost.
        self._cookies = CookieJar(DefaultCookiePolicy(secure_protocols=("http",)))

    async def wait(self) -> None:
        """Until the port listens. The next request takes this connection."""
        while not self._ready:
            self._ready = await self._dial()
            await asyncio.sleep(0 if self._ready else _RETRY_SECONDS)

    def close(self) -> None:
        if self._ready:
            self._ready.close()

    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> Response:
        connection, self._ready = self._ready or await self._dial(), None
        if connection is None:
            raise NoReply("not_listening")
        host = f"localhost:{self._port}"
        for_cookies = urllib.request.Request(f"http://{host}{target}")
        self._cookies.add_cookie_header(for_cookies)
        fields = {"host": host, "user-agent": "shepdog-sidecar", "accept": "*/*", **headers}
        fields["accept-encoding"] = "identity"
        if cookies := for_cookies.get_header("Cookie"):
            fields["cookie"] = "; ".join(filter(None, (headers.get("cookie"), cookies)))
        if body or method != "GET":
            fields["content-length"] = str(len(body))
        with connection:
            response = await _exchange(connection, method, target, fields, body)
        answered = urllib.response.addinfourl(io.BytesIO(), response.headers, for_cookies.full_url)
        self._cookies.extract_cookies(answered, for_cookies)  # type: ignore[arg-type]
        return response

    async def _dial(self) -> socket.socket | None:
        for family, address in _ADDRESSES:
            if connection := self._new_socket(family):
                with contextlib.ExitStack() as unless_kept, contextlib.suppress(OSError):
                    unless_kept.enter_context(connection)
                    await asyncio.get_running_loop().sock_connect(connection, (address, self._port))
                    # With nothing listening, a socket that drew this very port connects to itself.
                    if connection.getsockname() != connection.getpeername():
                        unless_kept.pop_all()
                        return connection
        return None


async def _exchange(
    connection: socket.socket, method: str, target: str, fields: Mapping[str, str], body: bytes
) -> Response:
    loop, http = asyncio.get_running_loop(), h11.Connection(h11.CLIENT)
    status, headers, received = None, email.message.Message(), bytearray()
    try:
        spelled = [(name.encode(), value.encode("latin-1")) for name, value in fields.items()]
        request = http.send(h11.Request(method=method, target=target, headers=spelled))
        # A server that refuses a request on its head may close before it has all of it.
        with contextlib.suppress(OSError):
            await loop.sock_sendall(connection, request + body)
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await loop.sock_recv(connection, 65536))
            elif isinstance(event, h11.Response):
                status = event.status_code
                for name, value in event.headers:
                    headers[name.decode()] = value.decode("latin-1")
            elif isinstance(event, h11.Data):
                received += event.data
                if len(received) > MAX_REPLY_BYTES:
                    raise NoReply("too_large", status=status)
                if _LAST_EVENT.search(received[-64:]):
                    break
    except (OSError, h11.ProtocolError) as error:
        raise NoReply("broken", status=status) from error
    return Response(status or 0, headers, _decoded(received, headers.get_content_charset("utf-8")))


def _decoded(body: bytearray, charset: str) -> str:
    with contextlib.suppress(LookupError, ValueError):
        return body.decode(charset, "replace").removeprefix("\ufeff")
    return body.decode(errors="replace")
