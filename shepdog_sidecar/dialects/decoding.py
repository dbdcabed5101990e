"""Undoing a Content-Encoding piece by piece, so that no small input becomes a large buffer."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

import brotli  # type: ignore[import-untyped]

from shepdog_sidecar.dialects.limits import (
    DECODED_CAP,
    MAX_BYTES,
    MAX_ENCODINGS,
    MAX_EXPANSION,
    OverCap,
    Unreadable,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE = 64 * 1024
# Starting a gzip member or a zstd frame takes about as long as inflating this much.
_RESTART_COST = 2048


class _Layer(Protocol):
    @property
    def ended(self) -> bool: ...

    def pieces(self, data: bytes) -> Iterator[bytes]:
        """Decode `data`. An empty piece marks the start of another member."""


class _Gzip:
    def __init__(self, wbits: int = 31) -> None:
        self._wbits = wbits
        self._inflater = zlib.decompressobj(wbits)

    @property
    def ended(self) -> bool:
        return self._inflater.eof

    def pieces(self, data: bytes) -> Iterator[bytes]:
        more = False
        while data or more:
            if self.ended:
                self._inflater = zlib.decompressobj(self._wbits)
                yield b""
            if piece := self._inflater.decompress(data, PIECE):
                yield piece
            data = self._inflater.unused_data if self.ended else self._inflater.unconsumed_tail
            more = len(piece) == PIECE and not self.ended


class _Deflate:
    """HTTP's `deflate` means zlib, but many servers leave out its two-byte header."""

    def __init__(self) -> None:
        self._start = b""
        self._inner: _Gzip | None = None

    @property
    def ended(self) -> bool:
        return self._inner is not None and self._inner.ended

    def pieces(self, data: bytes) -> Iterator[bytes]:
        if self._inner is None:
            data = self._start = self._start + data
            if len(data) < 2:
                return
            wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
            self._inner = _Gzip(15 if wrapped else -15)
        yield from self._inner.pieces(data)


class _Brotli:
    def __init__(self) -> None:
        self._inflater = brotli.Decompressor()

    @property
    def ended(self) -> bool:
        return bool(self._inflater.is_finished())

    def pieces(self, data: bytes) -> Iterator[bytes]:
        # It can claim to want input while it still holds output, so ask until it gives none.
        while piece := self._inflater.process(data, output_buffer_limit=PIECE):
            yield piece
            if self.ended and self._inflater.can_accept_more_data():
                return
            data = b""


class _Zstd:
    def __init__(self) -> None:
        self._inflater = zstd.ZstdDecompressor()

    @property
    def ended(self) -> bool:
        return self._inflater.eof

    def pieces(self, data: bytes) -> Iterator[bytes]:
        while data or not (self.ended or self._inflater.needs_input):
            if self.ended:
                self._inflater = zstd.ZstdDecompressor()
                yield b""
            if piece := self._inflater.decompress(data, PIECE):
                yield piece
            data = self._inflater.unused_data if self.ended else b""


_LAYERS: dict[str, Callable[[], _Layer]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}


class Decoder:
    def __init__(self, content_encoding: str, allowance: int = MAX_BYTES) -> None:
        names = content_encoding.lower().replace(",", " ").split()
        names = [name for name in reversed(names) if name != "identity"]
        self._known = len(names) <= MAX_ENCODINGS and all(name in _LAYERS for name in names)
        self._layers = [_LAYERS[name]() for name in names] if self._known else []
        self._allowance = allowance

    @property
    def ended(self) -> bool:
        return all(layer.ended for layer in self._layers)

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        """The decoded bytes, made only as they are asked for. Raises Unreadable or OverCap."""
        if not self._known:
            raise Unreadable
        try:
            for start in range(0, len(chunk), PIECE):
                data = chunk[start : start + PIECE]
                self._allowance += MAX_EXPANSION * len(data)
                yield from self._through(0, data)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Unreadable from None

    def _through(self, depth: int, data: bytes) -> Iterator[bytes]:
        if depth == len(self._layers):
            yield data
            return
        # Every layer is charged: an outer one can inflate to gigabytes of which the next makes nothing.
        for piece in self._layers[depth].pieces(data):
            self._allowance -= len(piece) or _RESTART_COST
            if self._allowance < 0:
                raise OverCap(DECODED_CAP)
            if piece:
                yield from self._through(depth + 1, piece)


def decode(body: bytes, content_encoding: str, limit: int) -> bytes | None:
    """A whole body decoded, or None if it is corrupt, cut short or over `limit` bytes."""
    if not body:
        return b""
    decoder = Decoder(content_encoding, MAX_ENCODINGS * limit)
    decoded = bytearray()
    try:
        for piece in decoder.pieces(body):
            decoded += piece
            if len(decoded) > limit:
                return None
    except (Unreadable, OverCap):
        return None
    return bytes(decoded) if decoder.ended else None
