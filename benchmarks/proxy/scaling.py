"""What ten times the requests, connections and names cost, in the proxy's CPU time.

The large job is done a tenth at a time, by turns with the small job on a new proxy, so that a drift in the
machine's speed falls on both alike.
"""

import resource

import uvloop

from benchmarks.proxy.requests import hang_up, load, warm
from benchmarks.rows import Row, tenfold

_REQUESTS = 10_000
_CONNECTIONS = 200


async def _requests(way, hosts, kept):
    await load(way, 32, lambda count, _: count < _REQUESTS)


async def _connections(way, hosts, kept):
    kept += [await warm(way) for _ in range(_CONNECTIONS)]


async def _names(way, hosts, kept):
    for host in hosts:
        hang_up([await warm(way, host)])


async def _spent(job, way, hosts, kept):
    hang_up([await warm(way)])
    cpu = way.cpu_seconds()
    await job(way, hosts, kept)
    return way.cpu_seconds() - cpu


async def _by_turns(world, job):
    """The small job's cost, the large one's, and the proxy's memory after each tenth of that."""
    size = _CONNECTIONS if job is _names else 0
    tenths = [[f"n{tenth}-{number}.names.example" for number in range(size)] for tenth in range(10)]
    small, large, resident, kept = 0.0, 0.0, [], []
    with world.ours([host for hosts in tenths for host in hosts]) as way:
        for hosts in tenths:
            large += await _spent(job, way, hosts, kept)
            resident.append(way.megabytes("VmRSS"))
            with world.ours(hosts) as new:
                small += await _spent(job, new, hosts, own := []) / 10
                hang_up(own)
        hang_up(kept)
    return small, large, resident


def rows(world):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    small, large, (before, *_, after) = uvloop.run(_by_turns(world, _requests))
    yield tenfold("requests, in CPU time", _REQUESTS, small, large)
    figures = f"{after:.1f} MB", f"after {_REQUESTS:,}: {before:.1f} MB", f"{after - before:+.1f} MB"
    bar = "flat, within 5%", after <= 1.05 * before
    yield Row(f"Resident after {10 * _REQUESTS:,} requests", *figures, *bar)
    for work, job in (("connections open at once", _connections), ("new host names", _names)):
        small, large, _ = uvloop.run(_by_turns(world, job))
        yield tenfold(f"{work}, in CPU time", _CONNECTIONS, small, large)
