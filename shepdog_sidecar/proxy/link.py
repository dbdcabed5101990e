"""One TCP or TLS connection, with batched writes and back-pressure."""

import asyncio
from typing import Protocol, cast

# How much may wait for a listener before the connection is no longer read.
_MAX_EARLY_BYTES = 256 * 1024
# asyncio gives a closing TLS connection this long to flush. Its own 30 s would cut off a slow reader.
TLS_FLUSH_SECONDS = 600.0
# How long a connection may stay open before its first byte.
IDLE_SECONDS = 600.0


class Listener(Protocol):
    def on_data(self, data: bytes) -> None: ...

    def on_end(self, clean: bool) -> None:
        """No more will be read. After a `clean` end of plain TCP, writing may still work."""

    def on_drain(self) -> None: ...


class Link(asyncio.Protocol):
    def __init__(self, tls: bool) -> None:
        self.tls = tls
        # What has arrived and no listener has taken.
        self.early = b""
        self.ended = False
        self.congested = False
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._clean = False
        self._listener: Listener | None = None
        self._transport: asyncio.Transport
        self._unsent: list[bytes] = []
        self._holds: set[object] = set()
        self._news = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._listener:
            self._listener.on_data(data)
            return
        self.early += data
        self._news.set()
        self.hold(self, len(self.early) > _MAX_EARLY_BYTES)

    def eof_received(self) -> bool:
        self._end(clean=True)
        # asyncio's TLS cannot stay half open.
        return not self.tls

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)
        self._end(clean=False)
        self._listener = None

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
    def alpn(self) -> str | None:
        session = self._transport.get_extra_info("ssl_object")
        return session.selected_alpn_protocol() if session else None

    async def news(self, seconds: float) -> bool:
        """Wait for more early bytes. False if the time ran out or the connection ended first."""
        size = len(self.early)
        self._news.clear()
        if not self.ended:
            timer = self._loop.call_later(seconds, self._news.set)
            await self._news.wait()
            timer.cancel()
        return len(self.early) > size

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        early, self.early = self.early, b""
        self.hold(self, False)
        if early:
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
        self._unsent.append(data)

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and not self._transport.is_closing():
            self._transport.write(b"".join(unsent))

    def finish_writing(self) -> None:
        if self.tls:
            self.close()
        else:
            self._loop.call_soon(self._write_eof)

    def _write_eof(self) -> None:
        if not self._transport.is_closing():
            self._transport.write_eof()

    def close(self) -> None:
        self._loop.call_soon(self._close)

    def _close(self) -> None:
        self._flush()
        self._transport.close()

    def abort(self) -> None:
        """Close now, and send nothing that is still waiting."""
        self._unsent.clear()
        self._transport.abort()
