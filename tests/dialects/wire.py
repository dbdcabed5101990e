"""Putting events on the wire, and reading them back through a tap."""

import base64
import gzip
import hashlib
import json
import struct
import zlib

import brotli
from backports import zstd
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameProtocol

from shepdog_sidecar.dialects import Tap, ToolCall

ASK = b'{"model": "m", "messages": [{"role": "user", "content": "MARKER"}]}'

COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "Deflate": lambda body: zlib.compress(body, wbits=-15),
    "br": lambda body: brotli.compress(body, quality=3),
    "zstd": zstd.compress,
    "gzip, br": lambda body: brotli.compress(gzip.compress(body), quality=3),
}


def call(name, arguments):
    """The expected call, hashed by the documented rule. Bytes are hashed as they stand."""
    if not isinstance(arguments, bytes):
        arguments = json.dumps(arguments, sort_keys=True, separators=(",", ":")).encode()
    return ToolCall(name, hashlib.sha256(arguments).hexdigest())


def on_chain(made):
    """A call as a line of the record holds it."""
    return {"name": made.name, "args_sha256": made.args_sha256}


def spell(event):
    if event == "[DONE]":
        return b"[DONE]"
    return json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")


def sse(events, end=b"\n\n"):
    return b"".join(b"data: " + spell(event) + end for event in events)


def lines(events):
    return b"".join(spell(event) + b"\n" for event in events)


def aws(events):
    body = b""
    for event in events:
        ((kind, payload),) = event.items()
        headers = b"\x01n\x04\0\0\0\x07\x0b:event-type\x07" + len(kind).to_bytes(2) + kind.encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(spell(payload)), len(headers))
        message = prelude + zlib.crc32(prelude).to_bytes(4) + headers + spell(payload)
        body += message + zlib.crc32(message).to_bytes(4)
    return body


def aws_chunks(events):
    return aws({"chunk": {"bytes": base64.b64encode(spell(event)).decode()}} for event in events)


def sender(*, client=False, deflate=False):
    extension = PerMessageDeflate()
    if deflate:
        extension.finalize("permessage-deflate")
    return FrameProtocol(client=client, extensions=[extension])


def frames(events, **options):
    protocol = sender(**options)
    return b"".join(protocol.send_data(spell(event).decode()) for event in events)


def cut_every(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def read(path, pieces, *, request=ASK, status=200, encoding="", complete=True, method="POST"):
    tap = Tap(method, path, "application/json", "")
    tap.request_data(request)
    tap.response_start(status, "", encoding)
    for piece in pieces:
        tap.response_data(piece)
    return tap.close(complete)
