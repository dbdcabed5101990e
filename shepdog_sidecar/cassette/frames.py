"""A response's body as text that can be edited, though it be AWS's binary event stream."""

import base64
import re
import struct
import zlib
from collections.abc import Callable

_PRELUDE = struct.Struct(">III")
_CHECKSUM = struct.Struct(">I")
# Bedrock wraps the model's own event so.
_WRAPPED = re.compile(
    r'(\{\s*"bytes"\s*:\s*")((?:[A-Za-z0-9+/]{4})*+(?:[\w+/]{2}==|[\w+/]{3}=)?)(".*)', re.DOTALL
)
# JSON cannot hold it.
_BETWEEN = "\n\x1e\n"


def edited(body: bytes, edit: Callable[[str], str]) -> bytes:
    frames, rest = _frames(body)
    payloads = [_text(payload) for _, payload in frames]
    wraps = [*map(_WRAPPED.fullmatch, payloads)]
    texts = [
        _text(base64.b64decode(wrap[2])) if wrap else each for wrap, each in zip(wraps, payloads, strict=True)
    ]
    before = _BETWEEN.join([*texts, _text(rest)])
    if (after := edit(before)) == before:
        return body
    *texts, last = after.split(_BETWEEN, len(frames))
    parts = []
    for (headers, _), wrap, text in zip(frames, wraps, texts, strict=False):
        payload = f"{wrap[1]}{base64.b64encode(_bytes(text)).decode()}{wrap[3]}" if wrap else text
        parts.append(_frame(headers, _bytes(payload)))
    return b"".join(parts) + _bytes(last)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text).encode(errors="surrogateescape")


def _frames(body: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Each whole frame's headers and payload, and what follows them. Any other body is all rest."""
    frames, at = [], 0
    while len(body) - at >= _PRELUDE.size:
        size, header_bytes, checksum = _PRELUDE.unpack_from(body, at)
        payload, end = at + _PRELUDE.size + header_bytes, at + size - _CHECKSUM.size
        if checksum != zlib.crc32(body[at : at + 8]) or not payload <= end <= len(body) - _CHECKSUM.size:
            break
        frames.append((body[at + _PRELUDE.size : payload], body[payload:end]))
        at += size
    return frames, body[at:]


def _frame(headers: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM.size, len(headers))
    frame = sizes + _CHECKSUM.pack(zlib.crc32(sizes)) + headers + payload
    return frame + _CHECKSUM.pack(zlib.crc32(frame))
