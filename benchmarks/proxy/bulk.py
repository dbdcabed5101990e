"""Large transfers: their speed, and the most memory that the proxy held."""

import time
from functools import partial
from statistics import median

from benchmarks.proxy.origin import FRAMES, MEGABYTE
from benchmarks.rows import Row
from tests.support.serve import read_until

_MOST_MEGABYTES = 150
_SLOW_READS = 100
_ROUNDS = 3
_UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def _take(connection, size):
    room = bytearray(1 << 16)
    while size:
        received = connection.recv_into(room, min(size, len(room)))
        assert received, "the transfer was cut"
        size -= received


def _answered(connection, status=200):
    assert read_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 %d" % status)


def _down(way, connection, megabytes):
    connection.sendall(way.head("GET", f"/down/{megabytes}"))
    _answered(connection)
    _take(connection, megabytes * len(MEGABYTE))


def _up(way, connection, megabytes):
    connection.sendall(
        way.head("PUT", f"/up/{megabytes}", f"Content-Length: {megabytes * len(MEGABYTE)}\r\n")
    )
    for _ in range(megabytes):
        connection.sendall(MEGABYTE)
    _answered(connection)


def _slowly(way, connection, megabytes):
    connection.sendall(way.head("GET", f"/down/{megabytes}"))
    _answered(connection)
    for _ in range(_SLOW_READS):
        _take(connection, 50_000)
        time.sleep(0.05)


def _websocket(way, connection, megabytes):
    connection.sendall(way.head("GET", f"/socket/{megabytes}", _UPGRADE))
    _answered(connection, 101)
    _take(connection, megabytes * 10 * len(FRAMES))


def _measure(start, transfer, megabytes):
    with start() as way, way.connect() as connection:
        began = time.monotonic()
        transfer(way, connection, megabytes)
        return megabytes / (time.monotonic() - began), way.megabytes()


def rows(world):
    mitmdump = partial(world.mitmdump, "--set", "stream_large_bodies=1m")
    # It is given less, since it is slower, and keeps every message of a WebSocket.
    for work, transfer, their_size in (
        ("1 GB down", _down, 200),
        ("1 GB up", _up, 200),
        ("1 GB offered to a reader of 1 MB/s", _slowly, 1000),
        ("A WebSocket of a million 1 KB messages", _websocket, 50),
    ):
        rounds = [
            (*_measure(world.ours, transfer, 1000), *_measure(mitmdump, transfer, their_size))
            for _ in range(_ROUNDS)
        ]
        speed, held, their_speed, their_held = map(median, zip(*rounds, strict=True))
        theirs = f"mitmdump, streaming, on {their_size} MB"
        if transfer is not _slowly:
            figures = (
                f"{speed:,.0f} MB/s",
                f"{theirs}: {their_speed:,.0f} MB/s",
                f"{speed / their_speed:.1f}×",
            )
            yield Row(f"{work}: speed", *figures, "2× or more", speed >= 2 * their_speed)
        figures = f"{held:,.0f} MB", f"{theirs}: {their_held:,.0f} MB", ""
        yield Row(f"{work}: most resident", *figures, f"under {_MOST_MEGABYTES} MB", held < _MOST_MEGABYTES)
