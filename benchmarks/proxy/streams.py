"""Many model streams at once. Each event carries the time at which it was sent."""

import asyncio
import time
from statistics import median, quantiles

import uvloop

from benchmarks.proxy.origin import EVENTS_A_SECOND
from benchmarks.proxy.requests import hang_up, warm
from benchmarks.rows import Row

_STREAMS = 100
_SECONDS = 10
_ROUNDS = 3
_ASK = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Count."}]}'


async def _measure(way):
    """The time for all the streams, connecting included, and the 99th percentile of an event's delay."""
    events, delays = _SECONDS * EVENTS_A_SECOND, []
    fields = f"Content-Type: application/json\r\nContent-Length: {len(_ASK)}\r\n"

    async def follow():
        reader, writer = await way.open()
        writer.write(way.head("POST", f"/stream/{events}/v1/chat/completions", fields) + _ASK)
        for _ in range(events):
            sent = float((await reader.readuntil(b"\n\n")).split(b"@")[1])
            delays.append(time.monotonic() - sent)
        await reader.readuntil(b"\r\n0\r\n\r\n")
        writer.transport.abort()

    hang_up([await warm(way)])
    began = time.monotonic()
    await asyncio.gather(*(follow() for _ in range(_STREAMS)))
    return time.monotonic() - began, quantiles(delays, n=100)[-1] * 1000


def rows(world):
    with world.ours() as ours, world.direct() as direct:
        rounds = [(*uvloop.run(_measure(ours)), *uvloop.run(_measure(direct))) for _ in range(_ROUNDS)]
        assert [line.get("truncated") for line in ours.lines("model")] == [None] * _STREAMS * _ROUNDS
    total, delay, their_total, their_delay = map(median, zip(*rounds, strict=True))
    work = f"{_STREAMS} model streams of {_SECONDS} s, {EVENTS_A_SECOND} events a second each"
    ratio, added = total / their_total, delay - their_delay
    figures = f"{total:.2f} s", f"direct: {their_total:.2f} s", f"{ratio:.3f}×"
    yield Row(f"{work}: total time", *figures, "1.05× or less", ratio <= 1.05)
    figures = f"{delay:.1f} ms", f"direct: {their_delay:.1f} ms", f"{added:+.1f} ms"
    yield Row(f"{work}: p99 delay of an event", *figures, "+20 ms or less", added <= 20)
