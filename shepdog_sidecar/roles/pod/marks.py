"""The files through which a Pod's own processes tell each other how far the run has come."""

from pathlib import Path

from shepdog_sidecar.settings import Places

PLACES = Places(Path())
# Each is empty unless said otherwise.
DELIVERED = PLACES.control / "delivered"
STOP = PLACES.control / "stop"
# The payload of `Kind.ENDED`.
ENDED = PLACES.control / "ended"
RECEIVED = PLACES.control / "received"
# Touched whenever the host is heard from.
LEASE = PLACES.control / "lease"
# The agent's two streams, on their way to the host.
STDOUT, STDERR = PLACES.control / "stdout", PLACES.control / "stderr"
