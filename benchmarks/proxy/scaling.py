"""What ten times the requests, connections and names cost, in the proxy's CPU time."""

import resource

import uvloop

from benchmarks.proxy.requests import hang_up, load, warm
from benchmarks.proxy.ways import HOST
from benchmarks.rows import Row

_REQUESTS = 10_000
_CONNECTIONS = 300
_MOST_GROWTH_MEGABYTES = 2


def _tenfold(work, count, small, large):
    # Work that is exactly linear would otherwise miss the bar on every other run.
    bar = "10× or less, give or take a tenth", large <= 11 * small
    figures = f"{large:.2f} s of CPU", f"{count:,}: {small:.2f} s", f"{large / small:.1f}×"
    return Row(f"{10 * count:,} {work}", *figures, *bar)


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
    with world.ours() as way:
        *_, small = uvloop.run(load(way, 32, lambda count, _: count < _REQUESTS))
        before = way.megabytes("VmRSS")
        *_, large = uvloop.run(load(way, 32, lambda count, _: count < 10 * _REQUESTS))
        after = way.megabytes("VmRSS")
    yield _tenfold("requests", _REQUESTS, small, large)
    figures = f"{after:.1f} MB", f"before them: {before:.1f} MB", f"{after - before:+.1f} MB"
    bar = f"+{_MOST_GROWTH_MEGABYTES} MB or less", after - before <= _MOST_GROWTH_MEGABYTES
    yield Row(f"Resident after {10 * _REQUESTS:,} requests", *figures, *bar)

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    sizes = _CONNECTIONS, 10 * _CONNECTIONS
    costs = [_connecting(world, [HOST] * size, keep=True) for size in sizes]
    yield _tenfold("connections open at once", _CONNECTIONS, *costs)
    names = [f"n{number}.names.example" for number in range(sizes[1])]
    costs = [_connecting(world, names[:size], keep=False) for size in sizes]
    yield _tenfold("host names, each with a new certificate", _CONNECTIONS, *costs)
