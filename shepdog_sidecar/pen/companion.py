"""The way into a companion's pen, which has only `lo`: the pen makes each connection, and hands it over.

The sidecar asks for the agent's. A companion's pen asks for those of its own companion to another.
"""

import asyncio
import contextlib
import errno
import socket
import time
from pathlib import Path

from shepdog_sidecar.pen import host_loopback
from shepdog_sidecar.pen.addresses import PEN_V4

# Within a project. The agent and the companions lack it.
FOLDER = "companions"
MAX_COMPANIONS = 100
# What a companion's pen prints once it is set up.
READY = "The pen is ready."
# What companions know each other by. These addresses exist only on their own `lo`.
_PREFIX = "10.254.0."
# Less than the time that the sidecar gives a connection.
_FIRST_LISTEN_SECONDS = 20.0
_RETRY_SECONDS = 0.05
_MAX_MESSAGE_BYTES = 256


def address(number: int) -> str:
    return f"{_PREFIX}{number}"


def number_at(address: str) -> int | None:
    return int(address.removeprefix(_PREFIX)) if address.startswith(_PREFIX) else None


def socket_path(project: Path, number: int) -> Path:
    return project / FOLDER / f"{number}.sock"


def mark_used(project: Path) -> bool:
    """False if it already was. The mark lasts as long as the volumes that hold the services' data."""
    mark = project / FOLDER / "used"
    if mark.exists():
        return False
    if mark.parent.is_dir():
        mark.touch()
    return True


async def connect(project: Path, number: int, port: int) -> socket.socket:
    path = socket_path(project, number)
    if not path.exists():
        raise OSError(errno.EHOSTUNREACH, "the service has no pen")
    return await host_loopback.connect(str(path), PEN_V4, port)


class Door:
    """In a companion's pen: answers `connect`."""

    def __init__(self) -> None:
        self._opened: set[int] = set()
        self._first_asked: dict[int, float] = {}

    async def answer(self, asker: socket.socket) -> None:
        with asker, contextlib.suppress(OSError, ValueError, IndexError):
            port = int((await asyncio.get_running_loop().sock_recv(asker, _MAX_MESSAGE_BYTES)).split()[1])
            try:
                with await self._dial(port) as connection:
                    socket.send_fds(asker, [b"0"], [connection.fileno()])
            except OSError as error:
                asker.send(b"%d" % (error.errno or errno.ECONNREFUSED))

    async def _dial(self, port: int) -> socket.socket:
        """A client's own connection has been accepted by now, so it cannot wait for the port by itself."""
        deadline = self._first_asked.setdefault(port, time.monotonic()) + _FIRST_LISTEN_SECONDS
        while True:
            with socket.socket() as connection:
                connection.setblocking(False)
                try:
                    # Not 127.0.0.1, which Postgres and others trust more than they would a real client.
                    await asyncio.get_running_loop().sock_connect(connection, (PEN_V4, port))
                except ConnectionRefusedError:
                    if port in self._opened or time.monotonic() > deadline:
                        raise
                else:
                    self._opened.add(port)
                    return connection.dup()
            await asyncio.sleep(_RETRY_SECONDS)
