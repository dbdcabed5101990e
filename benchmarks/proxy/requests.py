"""1 KB HTTPS requests a second, on kept connections."""

import asyncio
import shutil
import time
from contextlib import ExitStack
from statistics import median

import uvloop

from benchmarks.proxy.ways import HOST
from benchmarks.rows import Row

_ROUNDS = 3
_ROUND_SECONDS = 2.0
_BAR = 3


async def fetch(connection, request):
    reader, writer = connection
    writer.write(request)
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
    await reader.readexactly(1024)


async def warm(way, host=HOST):
    """A connection that has had one request."""
    connection = await way.open(host)
    await fetch(connection, way.head("GET", "/small/1", host=host))
    return connection


def hang_up(connections):
    for _, writer in connections:
        writer.transport.abort()


async def load(way, width, wanted):
    """Send requests while `wanted(count, seconds)`. Gives how many, how long, and the CPU time."""
    connections = [await warm(way) for _ in range(width)]
    request, count = way.head("GET", "/small/1"), 0
    began, cpu = time.monotonic(), way.cpu_seconds()

    async def work(connection):
        nonlocal count
        while wanted(count, time.monotonic() - began):
            count += 1
            await fetch(connection, request)

    await asyncio.gather(*map(work, connections))
    result = count, time.monotonic() - began, way.cpu_seconds() - cpu
    hang_up(connections)
    return result


def _summary(rounds):
    rate = median(count / seconds for count, seconds, _ in rounds)
    cpu = median(cpu / count for count, _, cpu in rounds)
    return rate, f"{rate:,.0f} req/s" + (f", {cpu * 1000:.2f} ms of CPU each" if cpu else "")


def rows(world):
    names = ["ours", "mitmdump", "direct", *(["nginx"] if shutil.which("nginx") else [])]
    with ExitStack() as stack:
        ways = {name: stack.enter_context(getattr(world, name)()) for name in names}
        for width in (1, 32):
            rounds = {name: [] for name in names}
            for _ in range(_ROUNDS):
                for name, way in ways.items():
                    rounds[name].append(uvloop.run(load(way, width, lambda _, spent: spent < _ROUND_SECONDS)))
            assert len(ways["ours"].lines("http")) > sum(count for count, _, _ in rounds["ours"])
            ours, said = _summary(rounds.pop("ours"))
            work = f"1 KB HTTPS requests, {width} connection{'s' * (width > 1)}"
            for name, measured in rounds.items():
                theirs, baseline = _summary(measured)
                bar = (f"{_BAR}× or more", ours / theirs >= _BAR) if name == "mitmdump" else ()
                yield Row(work, said, f"{name}: {baseline}", f"{ours / theirs:.2f}×", *bar)
