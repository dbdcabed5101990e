"""How the pen and the evaluator meet the sidecar: on Unix sockets in a folder that the agent lacks."""

import signal
import socket
import time
from pathlib import Path

from shepdog_sidecar.errors import HarnessError

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
PATIENCE_SECONDS = 120.0
_PATIENCE_ONCE_STOPPED_SECONDS = 5.0
_RETRY_SECONDS = 0.005


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    listener.setblocking(False)
    return listener


def connect(path: Path) -> socket.socket:
    """A socket file from an earlier start refuses the connection, so only a live sidecar can answer."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    sidecar = socket.socket(socket.AF_UNIX)
    while sidecar.connect_ex(str(path)):
        now = time.monotonic()
        if signal.sigpending() & STOP_SIGNALS:
            deadline = min(deadline, now + _PATIENCE_ONCE_STOPPED_SECONDS)
        if now > deadline:
            raise HarnessError("The sidecar never became ready", "Read its log.")
        time.sleep(_RETRY_SECONDS)
    return sidecar
