"""The scripted server, as a process of its own: `origin.py SERVER_PEM`. It prints its port.

A path is `/WHAT/COUNT`. It does as little as it can, so that the proxy is what gets measured.
"""

import asyncio
import base64
import hashlib
import json
import random
import re
import resource
import ssl
import sys
import time
from functools import cache

import uvloop

EVENTS_A_SECOND = 30
MEGABYTE = random.Random(0).randbytes(1_000_000)
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n"
SMALL = OK % 1024 + bytes(1024)
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
FRAMES = (b"\x82\x7e" + (1000).to_bytes(2) + bytes(1000)) * 100
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@cache
def orders(megabytes):
    """A page of an API's results: many small objects, which is the slow kind of JSON."""
    rows = [
        {"id": f"ord_{number:08}", "total": number / 4, "note": "Leave it at the door.", "tags": ["new"]}
        for number in range(megabytes * 1_000_000 // 91)
    ]
    return json.dumps({"orders": rows, "count": len(rows)}).encode()


def event(data):
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


async def stream(count, writer):
    writer.write(STREAM)
    began = time.monotonic()
    for number in range(count):
        await asyncio.sleep(began + (number + 1) / EVENTS_A_SECOND - time.monotonic())
        choice = {"index": 0, "delta": {"content": f"@{time.monotonic()}@"}, "finish_reason": None}
        piece = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}
        writer.write(event(json.dumps(piece).encode()))
    writer.write(event(b"[DONE]") + b"0\r\n\r\n")


async def repeat(piece, times, writer):
    for _ in range(times):
        writer.write(piece)
        await writer.drain()


async def answer(head, reader, writer):
    what, count = head.split(b" ", 2)[1].split(b"/")[1:3]
    if what == b"small":
        writer.write(SMALL)
    elif what == b"down":
        writer.write(OK % (int(count) * len(MEGABYTE)))
        await repeat(MEGABYTE, int(count), writer)
    elif what == b"up":
        for _ in range(int(count)):
            await reader.readexactly(len(MEGABYTE))
        writer.write(SMALL)
    elif what == b"orders":
        await reader.readexactly(int((re.findall(rb"(?i)content-length: (\d+)", head) or [0])[0]))
        body = orders(int(count))
        writer.write(OK.replace(b"octet-stream", b"json") % len(body) + body)
    elif what == b"stream":
        await reader.readuntil(b"}]}")
        await stream(int(count), writer)
    else:
        digest = hashlib.sha1(re.search(rb"(?i)websocket-key: (\S+)", head)[1] + _WEBSOCKET_GUID).digest()
        writer.write(SWITCH + b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(digest))
        await repeat(FRAMES, int(count) * 10, writer)


async def talk(reader, writer):
    try:
        while True:
            await answer(await reader.readuntil(b"\r\n\r\n"), reader, writer)
    except (OSError, EOFError, RuntimeError):
        writer.transport.abort()


async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1])
    server = await asyncio.start_server(talk, "127.0.0.1", 0, ssl=context, backlog=4096, limit=1 << 20)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.sleep(3600)


if __name__ == "__main__":
    uvloop.run(main())
