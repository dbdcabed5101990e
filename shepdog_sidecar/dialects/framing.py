"""Cutting a decoded body into events: server-sent events, JSON values, or AWS event-stream messages."""

import binascii
import codecs
import re
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

from shepdog_sidecar.dialects.limits import (
    DECODED_CAP,
    EVENT_CAP,
    FREE_EVENTS,
    MAX_BYTES,
    MAX_DEPTH,
    MAX_EVENTS,
    MAX_VALUES,
    MIN_EVENT_BYTES,
    VALUE_CAP,
    OverCap,
    Unreadable,
)
from shepdog_sidecar.dialects.values import BROKEN, load, obj, text

# The event `data: [DONE]`.
DONE = object()


class Framer(ABC):
    def __init__(self) -> None:
        self.held = bytearray()

    @abstractmethod
    def events(self, piece: bytes) -> Iterator[object]:
        """The events that `piece` completes: JSON values, DONE or BROKEN."""

    def last_events(self) -> Iterator[object]:
        """The events that the end of the body completes."""
        return iter(())

    def unfinished(self) -> bytearray:
        """The JSON text of the event under way, as far as it has come."""
        return self.held

    def hold(self, piece: bytes) -> None:
        if len(self.held) + len(piece) > MAX_BYTES:
            raise OverCap(DECODED_CAP)
        self.held += piece


class ServerSentEvents(Framer):
    _LINES_AN_EVENT = 4

    def __init__(self) -> None:
        super().__init__()
        self._data = bytearray()
        self._after_cr = False
        self._lines = 0

    def events(self, piece: bytes) -> Iterator[object]:
        if self._after_cr:
            piece = piece.removeprefix(b"\n")
        self._after_cr = piece.endswith(b"\r")
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = piece.split(b"\n")
        self._lines += len(lines)
        if self._lines > self._LINES_AN_EVENT * MAX_EVENTS:
            raise OverCap(EVENT_CAP)
        if lines and self.held:
            self.hold(lines.pop(0))
            first, self.held = self.held, bytearray()
            yield from self._line(first)
        for line in lines:
            if line.startswith(b"data:") or (self._data and not line):
                yield from self._line(line)
        self.hold(rest)

    def last_events(self) -> Iterator[object]:
        # A body may stop without its last line ends. If that leaves half an event, it was cut, not broken.
        return (event for event in self.events(b"\n\n") if event is not BROKEN)

    def unfinished(self) -> bytearray:
        return self._data + self.held.removeprefix(b"data:")

    def _line(self, line: bytes | bytearray) -> Iterator[object]:
        if not line:
            data, self._data = self._data, bytearray()
            yield load(data)
        elif line.startswith(b"data:") and (payload := line[5:].strip()):
            # Some servers leave out the blank line, so a first line that is whole is an event at once.
            if not self._data:
                event = DONE if payload == b"[DONE]" else load(payload)
                if event is not BROKEN:
                    yield event
                    return
            if len(self._data) + len(payload) > MAX_BYTES:
                raise OverCap(DECODED_CAP)
            self._data += payload
            self._data += b"\n"


class JsonValues(Framer):
    """One object, one object a line, or the objects of one array."""

    _IN_STRING = re.compile(rb'[^"\\]*+(?:\\.[^"\\]*+)*+', re.DOTALL)
    _TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+', re.DOTALL)
    _BETWEEN = re.compile(rb"[\s,]*+")

    def __init__(self) -> None:
        super().__init__()
        self._objects = 0
        self._array_opened = False
        self._array_closed = False
        self._depth = 0
        self._brackets = 0
        self._in_string = False
        self._escaped = False

    @property
    def whole(self) -> bool:
        """Whether the bytes so far are one complete document."""
        return self._array_closed if self._array_opened else self._objects == 1 and not self._depth

    @property
    def in_document(self) -> bool:
        """Whether the unfinished value is the body's only one."""
        return bool(self._depth) and not self._objects and not self._array_opened

    def events(self, piece: bytes) -> Iterator[object]:
        # Most pieces are one whole object, and parsing it is far quicker than looking for its end.
        shallow = not self._depth and piece.count(b"{") + piece.count(b"[") <= MAX_DEPTH
        if shallow and piece.endswith((b"}", b"}\n")) and isinstance(event := load(piece), dict):
            self._objects += 1
            yield event
            return
        start = 0
        while start < len(piece):
            if not self._depth:
                start = self._to_object(piece, start)
                if start == len(piece):
                    return
            end = self._scan(piece, start)
            self.hold(piece[start:end])
            start = end
            if not self._depth:
                event, self.held = load(self.held), bytearray()
                self._objects += 1
                self._brackets = 0
                yield event

    def _to_object(self, piece: bytes, at: int) -> int:
        while (at := _skip(self._BETWEEN, piece, at)) < len(piece) and piece[at] != ord("{"):
            if piece[at] == ord("[") and not self._array_opened:
                self._array_opened = True
            elif piece[at] == ord("]") and self._array_opened and not self._array_closed:
                self._array_closed = True
            else:
                raise Unreadable
            at += 1
        return at

    def _scan(self, piece: bytes, at: int) -> int:
        """Where the object under way ends in `piece`, or the end of the piece."""
        while at < len(piece):
            if self._escaped:
                self._escaped = False
            elif self._in_string:
                if (at := _skip(self._IN_STRING, piece, at)) == len(piece):
                    break
                self._in_string = self._escaped = piece[at] == ord("\\")
            else:
                if (at := _skip(self._TO_BRACKET, piece, at)) == len(piece):
                    break
                if piece[at] == ord('"'):
                    self._in_string = True
                elif piece[at] in b"[{":
                    self._depth += 1
                    self._brackets += 1
                    if self._depth > MAX_DEPTH or self._brackets > MAX_VALUES // 2:
                        raise OverCap(VALUE_CAP)
                else:
                    self._depth -= 1
                    if not self._depth:
                        return at + 1
            at += 1
        return at


def _skip(pattern: re.Pattern[bytes], piece: bytes, at: int) -> int:
    found = pattern.match(piece, at)
    return found.end() if found else at


class AwsEventStream(Framer):
    """Each message becomes `{event type: payload}`; a `chunk` becomes the model's own event inside it."""

    _PRELUDE = struct.Struct(">III")
    _CHECKSUM = 4
    _STRING = 7
    # The size of a header's value by its type. Types 6 and 7 give their own.
    _VALUE_BYTES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)
    _MAX_HEADER_BYTES = 128 * 1024

    def events(self, piece: bytes) -> Iterator[object]:
        self.held += piece
        while len(self.held) >= self._PRELUDE.size:
            size, header_bytes, checksum = self._PRELUDE.unpack_from(self.held)
            body = self._PRELUDE.size + header_bytes
            if checksum != zlib.crc32(self.held[:8]) or header_bytes > self._MAX_HEADER_BYTES:
                raise Unreadable
            if size < body + self._CHECKSUM:
                raise Unreadable
            if size > MAX_BYTES:
                raise OverCap(DECODED_CAP)
            if len(self.held) < size:
                return
            # The message's own checksum is not checked: a client that skips it would still run the call.
            kind = self._event_type(bytes(self.held[self._PRELUDE.size : body]))
            payload = load(self.held[body : size - self._CHECKSUM] or b"{}")
            del self.held[:size]
            yield self._event(kind, payload)

    def _event_type(self, headers: bytes) -> str:
        at = 0
        try:
            while at < len(headers):
                name = headers[at + 1 : at + 1 + headers[at]]
                at += 1 + headers[at]
                kind = headers[at]
                at += 1
                size = self._VALUE_BYTES[kind]
                if size is None:
                    size = int.from_bytes(headers[at : at + 2])
                    at += 2
                if name == b":event-type" and kind == self._STRING:
                    return headers[at : at + size].decode(errors="replace")
                at += size
        except IndexError:
            raise Unreadable from None
        # Only exceptions and errors have no event type.
        return "error"

    @staticmethod
    def _event(kind: str, payload: object) -> object:
        if payload is BROKEN:
            return BROKEN
        if kind != "chunk":
            return {kind: payload}
        try:
            return load(binascii.a2b_base64(text(obj(payload).get("bytes"))))
        except ValueError:
            return BROKEN


class Events:
    """A body's events. Its first byte names the framing: providers send streams under any Content-Type."""

    def __init__(self) -> None:
        self.framer: Framer | None = None
        self._count = 0
        self._bytes = 0

    def feed(self, piece: bytes) -> Iterator[object]:
        if self.framer is None:
            piece = piece.lstrip(b" \t\r\n" + codecs.BOM_UTF8)
            if not piece:
                return
            self.framer = _framer(piece[0])
        self._bytes += len(piece)
        allowed = min(MAX_EVENTS, FREE_EVENTS + self._bytes // MIN_EVENT_BYTES)
        for event in self.framer.events(piece):
            self._count += 1
            if self._count > allowed:
                raise OverCap(EVENT_CAP)
            yield event

    def close(self) -> Iterator[object]:
        return self.framer.last_events() if self.framer else iter(())


def _framer(first: int) -> Framer:
    if first in b"{[":
        return JsonValues()
    # A comment, or the field `data`, `event`, `id` or `retry`.
    if first in b":deir":
        return ServerSentEvents()
    # The high byte of a message's length.
    if first <= MAX_BYTES >> 24:
        return AwsEventStream()
    raise Unreadable
