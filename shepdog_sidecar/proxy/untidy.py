"""Reading what servers really send, as leniently as curl does.

The agent is never handed an ambiguity: a head is rewritten to state the one framing that we read it by.
Requests get no such leniency, since a server might split one differently and act on what we did not record.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import h11
from h11._receivebuffer import ReceiveBuffer
from mitmproxy import http

Fields = list[tuple[bytes, bytes]]

# A script that prints in text mode on Windows doubles each CR.
_BLANK_LINE = re.compile(rb"\n\r{0,2}\n")
_STATUS = re.compile(rb"\s*HTTP(?:/([0-9](?:\.[0-9])?))?[ \t]+([1-9][0-9]{2})(?![0-9])[ \t]*(.*)", re.I)
_LENGTH = re.compile(rb"\+?0*([0-9]+)")
_LONGEST_LENGTH = 18
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})(?![0-9A-Fa-f])")
_TOKEN = re.compile(rb"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_BREAKS = bytes.maketrans(b"\0\r", b"  ")
_CONTROLS = bytes.maketrans(bytes([*range(9), *range(10, 32), 127]), b" " * 32)
_COMPRESSIONS = (b"gzip", b"deflate", b"compress")
_FRAMING = (b"content-length", b"transfer-encoding")
_NOT_IN_HTTP2 = frozenset(
    (b"connection", b"keep-alive", b"proxy-connection", b"te", b"transfer-encoding", b"upgrade")
)
# In place of a length, as mitmproxy spells them.
CHUNKED, UNTIL_CLOSE = None, -1


@dataclass(slots=True)
class ResponseHead:
    response: http.Response
    length: int | None
    # The server may mean its body to end elsewhere, so whatever follows cannot be taken for a response.
    is_ambiguous: bool


class Lines:
    """Takes a head, or trailers, out of a buffer once all of it has come."""

    def __init__(self) -> None:
        self._searched = 0

    def take(self, buffer: ReceiveBuffer) -> list[bytes] | None:
        end = _BLANK_LINE.search(buffer._data, self._searched)
        if not end:
            self._searched = max(0, len(buffer) - 3)
            return None
        self._searched = 0
        start, stop = end.span()
        return bytes(buffer._extract(stop)[:start]).split(b"\n")


def read_head(lines: list[bytes], method: bytes) -> ResponseHead:
    """Raises ValueError where there is no status, or no telling where the body ends."""
    found = _STATUS.match(lines[0])
    if not found:
        raise ValueError("no status line")
    version = b"HTTP/1.0" if found[1] in (None, b"1.0") else b"HTTP/1.1"
    status, reason = int(found[2]), found[3].translate(_BREAKS).rstrip()
    fields = _fields(lines[1:])
    stated = [(name.lower(), value) for name, value in fields if name.lower() in _FRAMING]
    has_body = status >= 200 and status not in (204, 304) and method.upper() != b"HEAD"
    try:
        length, framing = _framing(stated)
    except ValueError:
        if has_body:
            raise
        length, framing = 0, []
    if is_ambiguous := framing != stated:
        fields = [field for field in fields if field[0].lower() not in _FRAMING] + framing
    if status in (204, 304) and length not in (0, UNTIL_CLOSE):
        is_ambiguous = True
    response = http.Response(version, status, reason, http.Headers(fields), None, None, 0, None)
    return ResponseHead(response, length if has_body else 0, is_ambiguous)


def _fields(lines: list[bytes]) -> Fields:
    """Folded lines are joined, and those with no name are left out."""
    fields: Fields = []
    for line in lines:
        line = line.translate(_BREAKS)
        if fields and line.startswith((b" ", b"\t")):
            fields[-1] = fields[-1][0], (fields[-1][1] + b" " + line.strip()).strip()
            continue
        name, colon, value = line.partition(b":")
        if colon and (name := name.strip()):
            fields.append((name, value.strip()))
    return fields


def _framing(stated: Fields) -> tuple[int | None, Fields]:
    """The body's length, and the one field that says so."""
    lengths, codings = [], []
    for name, value in stated:
        if name == b"content-length":
            lengths.append(value)
        else:
            codings += [coding.strip() for coding in value.lower().split(b",")]
    kept = [coding for coding in codings if coding in _COMPRESSIONS][:1]
    if b"chunked" in codings:
        return CHUNKED, [(b"transfer-encoding", b", ".join([*kept, b"chunked"]))]
    if kept:
        return UNTIL_CLOSE, [(b"transfer-encoding", kept[0])]
    if not lengths:
        return UNTIL_CLOSE, []
    if not (number := _LENGTH.match(lengths[-1])):
        raise ValueError("no length")
    if len(number[1]) > _LONGEST_LENGTH:
        return UNTIL_CLOSE, []
    return int(number[1]), [(b"content-length", number[1])]


class Chunks:
    """A chunked body's reader, in the shape of h11's. That one refuses bare LF and stray space."""

    def __init__(self) -> None:
        self.trailers: http.Headers | None = None
        self._left = 0
        self._after_data = False
        self._last_lines: Lines | None = None

    def __call__(self, buffer: ReceiveBuffer) -> h11.Data | h11.EndOfMessage | None:
        while not (self._left or self._last_lines):
            end = buffer._data.find(b"\n")
            if end < 0:
                return None
            if self._after_data:
                # Text here means that the chunk was longer than it said, and some of the body would be lost.
                if buffer._extract(end + 1).strip():
                    raise h11.RemoteProtocolError("a chunk outran its size")
                self._after_data = False
            elif not (size := _CHUNK_SIZE.match(bytes(buffer._data[:end]))):
                raise h11.RemoteProtocolError("no chunk size")
            elif left := int(size[1], 16):
                self._left, self._after_data = left, True
                buffer._extract(end + 1)
            else:
                # The last chunk's line stays, so that it and the trailers end as a head does.
                self._last_lines = Lines()
        if self._last_lines:
            if not (lines := self._last_lines.take(buffer)):
                return None
            self.trailers = http.Headers(_fields(lines[1:])) if lines[1:] else None
            return h11.EndOfMessage()
        if not (data := buffer.maybe_extract_at_most(self._left)):
            return None
        self._left -= len(data)
        return h11.Data(bytes(data))

    def read_eof(self) -> None:
        raise h11.RemoteProtocolError("the body was cut")


def for_http2(fields: Iterable[tuple[bytes, bytes]], *, has_length: bool) -> Fields:
    """The fields that HTTP/2 can carry. A client resets the stream for any other."""
    kept = []
    for field in fields:
        name, value = field[0].lower(), field[1].translate(_CONTROLS).strip()
        if name == b"transfer-encoding" and value.startswith(_COMPRESSIONS):
            # HTTP/2 has no other way to say that the body is compressed.
            kept.append((b"content-encoding", value.partition(b",")[0]))
        elif name == b"content-length":
            kept += [(name, value)] if has_length else []
            has_length = False
        elif name not in _NOT_IN_HTTP2 and _TOKEN.fullmatch(name):
            # As it came if it can be, since it may be marked as never to be indexed.
            kept.append(field if field == (name, value) else (name, value))
    return kept
