"""The proxy, with recording on, beside its baselines. All of it is on loopback, with TLS on both sides.

    python -m benchmarks.proxy [requests] [connections] [streams] [traps] [bulk] [scaling]

nginx is measured too if it is on the PATH.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.proxy import bulk, connections, requests, scaling, streams, traps
from benchmarks.proxy.ways import world
from benchmarks.rows import Row

PARTS = {
    "requests": requests,
    "connections": connections,
    "streams": streams,
    "traps": traps,
    "bulk": bulk,
    "scaling": scaling,
}


def rows(*parts: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, world(Path(folder)) as there:
        for name in parts or PARTS:
            yield from PARTS[name].rows(there)
