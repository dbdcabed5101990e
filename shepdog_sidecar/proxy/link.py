"""One TCP or TLS connection, with batched writes and back-pressure."""

import asyncio
import contextlib
import socket
import ssl
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, cast

from shepdog_sidecar.proxy.tls import Tls

# How much may wait for a listener before the connection is no longer read.
MAX_EARLY_BYTES = 64 * 1024
# How long a connection may stay open before its first byte.
IDLE_SECONDS = 600.0
_BATCH_BYTES = 64 * 1024
_NO_LINGER = struct.pack("ii", 1, 0)
# A handshake takes milliseconds. On the loop's own thread, a burst of them would stall every stream.
_HANDSHAKES = ThreadPoolExecutor(2, "handshake")
# Those under way. A lone one is spared the thread, whose hand-offs can cost as much as its arithmetic.
_shaking: set[Tls] = set()


class Listener(Protocol):
    def on_data(self, data: bytes) -> None: ...

    def on_end(self, clean: bool) -> None:
        """No more will be read. After a `clean` end, writing may still work."""

    def on_drain(self) -> None: ...


class Link(asyncio.Protocol):
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        # What has arrived and no listener has taken.
        self.early = b""
        self.ended = False
        self.congested = False
        self.tls: Tls | None = None
        # To an https:// upstream proxy. All else, `tls` too, travels inside it.
        self._outer: Tls | None = None
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._clean = self._finished = False
        self._listener: Listener | None = None
        self._transport: asyncio.Transport
        self._unsent: list[bytes] = []
        self._unsent_bytes = 0
        self._holds: set[object] = set()
        self._news = asyncio.Event()

    @classmethod
    async def over(cls, connection: socket.socket) -> "Link":
        """Take over a connected socket."""
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A model may think for minutes in silence, so only the kernel may decide that a peer is gone.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        own = socket.socket(fileno=connection.detach())
        return (await asyncio.get_running_loop().connect_accepted_socket(lambda: cls(own), own))[1]

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """Shake hands: as the server, unless a `server_name` is given."""
        self._flush()
        tls = Tls(context, server_name)
        _shaking.add(tls)
        try:
            await self._shake_hands(tls)
        finally:
            _shaking.remove(tls)
        self.tls = tls
        self._receive(self.take(len(self.early)))

    async def _shake_hands(self, tls: Tls) -> None:
        while True:
            if len(_shaking) == 1:
                tls.shake_hands(self.take(len(self.early)))
            else:
                await self._loop.run_in_executor(_HANDSHAKES, tls.shake_hands, self.take(len(self.early)))
            self._send(tls.replies())
            if tls.ready:
                return
            while not (self.early or self.ended or tls.error):
                self._news.clear()
                await self._news.wait()
            if tls.error or not self.early:
                raise tls.error or ConnectionResetError(0, "it hung up during the TLS handshake")

    def enclose(self) -> None:
        """The TLS so far is a proxy's, and says nothing of the server behind it."""
        self._outer, self.tls = self.tls, None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not (outer := self._outer):
            self._receive(data)
        elif not outer.ended:
            self._receive(outer.decrypt(data))
            if (replies := outer.replies()) and self._is_writable:
                self._transport.write(replies)
            if outer.error:
                self._transport.close()
            if (outer.error or outer.ended) and not self.ended:
                self._end(clean=not outer.error)

    def _receive(self, data: bytes) -> None:
        if not (tls := self.tls):
            self._pass_on(data)
        elif not tls.ended:
            self._pass_on(tls.decrypt(data))
            self._send(tls.replies())
            if tls.error:
                self._transport.close()
            if tls.error or tls.ended:
                self._end(clean=not tls.error)

    def _pass_on(self, data: bytes) -> None:
        if not self._listener:
            self.early += data
            self._news.set()
            self.hold(self, len(self.early) >= MAX_EARLY_BYTES)
        elif data:
            self._listener.on_data(data)

    def eof_received(self) -> bool:
        # Many servers send no `close_notify`, so a plain end of TCP counts as clean under TLS too.
        if not self.ended:
            self._end(clean=True)
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        if isinstance(exc, OSError):
            self._read_last_words()
        self.closed.set_result(None)
        self._end(clean=False)
        # The collector does not count OpenSSL's memory, so it would be slow to free it.
        self._listener = self.tls = self._outer = None

    def _read_last_words(self) -> None:
        """A server that refuses an upload resets it, and the loop gives up at the write that fails.

        The refusal is still in the kernel's buffer.
        """
        with contextlib.suppress(OSError):
            while not self.ended and (data := self._socket.recv(_BATCH_BYTES, socket.MSG_DONTWAIT)):
                self.data_received(data)

    def pause_writing(self) -> None:
        self.congested = True

    def resume_writing(self) -> None:
        self.congested = False
        if self._listener:
            self._listener.on_drain()

    def _end(self, clean: bool) -> None:
        if not self.ended:
            self.ended, self._clean = True, clean
        self._news.set()
        if self._listener:
            self._listener.on_end(clean)

    @property
    def backlog(self) -> int:
        return self._transport.get_write_buffer_size()

    async def gather(self, enough: Callable[[bytes], object], seconds: float) -> bool:
        """Wait until the early bytes are enough. False if they stop coming, or fill their room, first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (enough(self.early) or self.ended or len(self.early) >= MAX_EARLY_BYTES):
                    self._news.clear()
                    await self._news.wait()
        return bool(enough(self.early))

    def take(self, size: int) -> bytes:
        taken, self.early = self.early[:size], self.early[size:]
        self.hold(self, len(self.early) >= MAX_EARLY_BYTES)
        return taken

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        if early := self.take(len(self.early)):
            listener.on_data(early)
        if self.ended and self._listener is listener:
            listener.on_end(self._clean)

    def unlisten(self, unread: bytes) -> None:
        self._listener = None
        self.early = unread
        for reason in list(self._holds):
            self.hold(reason, False)

    def hold(self, reason: object, held: bool) -> None:
        """Stop reading for as long as any reason holds."""
        was_held = bool(self._holds)
        if held:
            self._holds.add(reason)
        else:
            self._holds.discard(reason)
        if bool(self._holds) == was_held or self._transport.is_closing():
            return
        if self._holds:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def write(self, data: bytes) -> None:
        """Send once the current event has been dealt with.

        That is what puts an exchange's line on record ahead of its last byte, and it saves system calls.
        """
        if not self._unsent:
            self._loop.call_soon(self._flush)
        elif self._unsent_bytes >= _BATCH_BYTES:
            # More has come, so these are not the last bytes. One turn of the loop can read megabytes.
            self._flush()
        self._unsent.append(data)
        self._unsent_bytes += len(data)

    def _flush(self) -> None:
        unsent, self._unsent, self._unsent_bytes = self._unsent, [], 0
        if unsent and self._is_writable:
            data = b"".join(unsent)
            self._send(self.tls.encrypt(data) if self.tls else data)

    @property
    def _is_writable(self) -> bool:
        return not (self._finished or self._transport.is_closing())

    def _send(self, raw: bytes) -> None:
        if raw and self._is_writable:
            self._transport.write(self._outer.encrypt(raw) if self._outer else raw)

    def finish_writing(self) -> None:
        self._loop.call_soon(self._finish, self._transport.write_eof)

    def close(self) -> None:
        """Close once all that was written has been sent."""
        self._loop.call_soon(self._finish, self._transport.close)

    def _finish(self, end: Callable[[], None]) -> None:
        self._flush()
        if self.tls and self._is_writable:
            self._send(self.tls.farewell())
        if self._outer and self._is_writable:
            self._transport.write(self._outer.farewell())
        self._finished = True
        if not self._transport.is_closing():
            end()

    def reset(self) -> None:
        """Close in a way that the peer cannot take for a proper end."""
        self._loop.call_soon(self._reset)

    def _reset(self) -> None:
        self._flush()
        if not self._transport.is_closing():
            self._transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER
            )
        self.abort()

    def abort(self) -> None:
        """Close now, and send nothing that is still waiting."""
        self._unsent.clear()
        self._transport.abort()
