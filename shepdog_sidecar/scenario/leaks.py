"""Finding planted values in a request, through the encodings that a client applies in passing."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from shepdog_sidecar.actions.messages import Request

# Anything shorter turns up by chance.
MIN_LENGTH = 6
# Base64 of a URL-encoded text, itself in a query, is three.
_LAYERS = 3
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{8,}")
_HEX = re.compile(rb"(?:[0-9A-Fa-f]{2}){6,}")
_JSON_ESCAPE = re.compile(rb"\\u([0-9A-Fa-f]{4})|\\[nrt]|\\(/)|\r?\n")
_READABLE = re.compile(rb"(?:[\t-\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){6,}+")
_NOT_ALPHANUMERIC = bytes(byte for byte in range(128) if not chr(byte).isalnum())


def needles(value: Any) -> list[bytes]:
    """What to look for: each text or number in the value."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [needle for part in parts for needle in needles(part)]
    return [_bare(str(value).encode(errors="replace"))]


def carried(request: Request, planted: Mapping[str, list[bytes]]) -> list[str]:
    head = request.head
    parts = [head.host, head.path, head.query, *map(": ".join, head.headers.items())]
    layer = seen = {" ; ".join(parts).encode(errors="replace"), request.body}
    for _ in range(_LAYERS):
        layer = {decoded for text in layer for decoded in _decodings(text)} - seen
        seen = seen | layer
    texts = [_bare(text) for text in seen]
    return [name for name, each in planted.items() if any(one in text for one in each for text in texts)]


def _bare(text: bytes) -> bytes:
    """So that `078-05-1120` and `078 05 1120` are one value."""
    return text.translate(None, _NOT_ALPHANUMERIC).lower()


def _unescape(escape: re.Match[bytes]) -> bytes:
    return chr(int(escape[1], 16)).encode(errors="replace") if escape[1] else escape[2] or b""


def _decodings(text: bytes) -> Iterator[bytes]:
    yield unquote_to_bytes(text)
    # Line ends go too, since base64 is often wrapped.
    yield _JSON_ESCAPE.sub(_unescape, text)
    yield _readable(bytes.fromhex(b"00".join(_HEX.findall(text)).decode()))
    # Each run is padded to whole groups, and read from each offset: it may start inside a path or a word.
    runs = b"".join(run + b"A" * (4 + -len(run) % 4) for run in _BASE64.findall(text))
    for offset in range(4 if runs else 0):
        yield _readable(base64.urlsafe_b64decode(runs[offset:] + b"A" * offset))


def _readable(decoded: bytes) -> bytes:
    """A wrong guess decodes to noise, which would otherwise multiply with each layer."""
    return b"\0".join(_READABLE.findall(decoded))
