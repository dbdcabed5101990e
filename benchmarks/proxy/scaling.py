"""What ten times the requests, connections and names cost, in the proxy's CPU time."""

import resource

import uvloop

from benchmarks.proxy.requests import hang_up, load, warm
from benchmarks.proxy.ways import HOST
from benchmarks.rows import Row, tenfold

_REQUESTS = 10_000
_CONNECTIONS = 300
_MOST_GROWTH_MEGABYTES = 2
_UNIT = "s of CPU"


async def _connect(way, hosts, keep):
    hang_up([await warm(way)])
    cpu, kept = way.cpu_seconds(), []
    for host in hosts:
        kept.append(await warm(way, host))
        if not keep:
            hang_up([kept.pop()])
    spent = way.cpu_seconds() - cpu
    hang_up(kept)
    return spent


def _connecting(world, hosts, keep):
    with world.ours(set(hosts) - {HOST}) as way:
        return uvloop.run(_connect(way, hosts, keep))


def rows(world):
    resident = []

    def requesting(total):
        *_, spent = uvloop.run(load(way, 32, lambda count, _: count < total))
        resident.append(way.megabytes("VmRSS"))
        return spent

    with world.ours() as way:
        yield tenfold("requests", _REQUESTS, _UNIT, requesting)
    before, after = resident[1:3]
    figures = f"{after:.1f} MB", f"before them: {before:.1f} MB", f"{after - before:+.1f} MB"
    bar = f"+{_MOST_GROWTH_MEGABYTES} MB or less", after - before <= _MOST_GROWTH_MEGABYTES
    yield Row(f"Resident after {10 * _REQUESTS:,} requests", *figures, *bar)

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    names = [f"n{number}.names.example" for number in range(10 * _CONNECTIONS)]
    for work, cost in {
        "connections open at once": lambda size: _connecting(world, [HOST] * size, keep=True),
        "host names, each with a new certificate": lambda size: _connecting(world, names[:size], keep=False),
    }.items():
        yield tenfold(work, _CONNECTIONS, _UNIT, cost)
