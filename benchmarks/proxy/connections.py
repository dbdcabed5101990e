"""What a new HTTPS connection and its first request cost the proxy, in CPU time."""

import ssl
import time
from statistics import median

import uvloop

from benchmarks.proxy.requests import hang_up, warm
from benchmarks.proxy.ways import HOST
from benchmarks.rows import Row
from shepdog_sidecar.proxy.tls import Tls

_CONNECTIONS = 200
_ROUNDS = 3
_BAR_MILLISECONDS = 5


async def _cost(way):
    hang_up([await warm(way)])
    began = way.cpu_seconds()
    for _ in range(_CONNECTIONS):
        hang_up([await warm(way)])
    return (way.cpu_seconds() - began) / _CONNECTIONS * 1000


def _handshakes(world):
    """A proxy makes one as client and one as server. Their cost depends on the curve that OpenSSL prefers."""
    client, server = ssl.create_default_context(cafile=world.ca), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(world.folder / "server.pem")
    began = time.process_time()
    for _ in range(_CONNECTIONS):
        ends, flight = (Tls(client, HOST), Tls(server, None)), b""
        for end in ends * 2:
            end.shake_hands(flight)
            flight = end.replies()
        assert all(end.ready for end in ends)
    return (time.process_time() - began) / _CONNECTIONS * 1000


def rows(world):
    with world.ours() as ours, world.mitmdump() as theirs:
        rounds = [
            (uvloop.run(_cost(ours)), uvloop.run(_cost(theirs)), _handshakes(world)) for _ in range(_ROUNDS)
        ]
    cost, their_cost, floor = map(median, zip(*rounds, strict=True))
    work, said = "A new HTTPS connection, in CPU time", f"{cost:.1f} ms"
    bar = f"{_BAR_MILLISECONDS} ms or less", cost <= _BAR_MILLISECONDS
    yield Row(work, said, f"mitmdump: {their_cost:.1f} ms", f"{cost / their_cost:.2f}×", *bar)
    yield Row(work, said, f"its two handshakes alone: {floor:.1f} ms", f"{cost / floor:.2f}×")
