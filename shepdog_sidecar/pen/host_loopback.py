"""A way from the sidecar's container to services that listen only on the host's loopback.

The host makes each connection, and hands it over on a Unix socket. No byte of traffic passes through it.
"""

import asyncio
import contextlib
import errno
import os
import socket
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from shepdog_sidecar.policy.names import as_address

_PATIENCE_SECONDS = 30.0
_MAX_MESSAGE_BYTES = 256


@contextlib.contextmanager
def offered(path: Path, ports: Collection[int]) -> Iterator[None]:
    """On the host: connect to these ports, and to no other, for whoever asks at `path`."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        folder = os.open(path.parent, os.O_PATH)
        try:
            # A socket's own path may be only 107 bytes long.
            listener.bind(f"/proc/self/fd/{folder}/{path.name}")
        finally:
            os.close(folder)
        # An engine may map the sidecar's user to any of ours. The project's folder keeps others out.
        path.chmod(0o666)
        listener.listen(socket.SOMAXCONN)
        threading.Thread(target=_accept, args=(listener, ports), daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, ports: Collection[int]) -> None:
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=_hand_over, args=(listener.accept()[0], ports), daemon=True).start()


def _hand_over(sidecar: socket.socket, ports: Collection[int]) -> None:
    with sidecar, contextlib.suppress(OSError, ValueError):
        sidecar.settimeout(_PATIENCE_SECONDS)
        host, port = sidecar.recv(_MAX_MESSAGE_BYTES).decode().split()
        try:
            if not ((address := as_address(host)) and address.is_loopback and int(port) in ports):
                raise OSError(errno.EACCES, "")
            with socket.create_connection((str(address), int(port)), _PATIENCE_SECONDS) as connection:
                socket.send_fds(sidecar, [b"0"], [connection.fileno()])
        except OSError as error:
            sidecar.send(b"%d" % (error.errno or errno.ETIMEDOUT))


async def connect(path: str, address: str, port: int) -> socket.socket:
    """In the sidecar: a connection that the host has made."""
    loop = asyncio.get_running_loop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as host:
        host.setblocking(False)
        if failure := host.connect_ex(path):
            remedy = "use --local, or host.docker.internal"
            raise OSError(failure, f"the engine keeps us from the host ({os.strerror(failure)}); {remedy}")
        host.send(f"{address} {port}".encode())
        answered = asyncio.Event()
        loop.add_reader(host, answered.set)
        try:
            await answered.wait()
        finally:
            loop.remove_reader(host)
        message, descriptors, _, _ = socket.recv_fds(host, _MAX_MESSAGE_BYTES, 1)
    if not descriptors:
        number = int(message or errno.ECONNRESET)
        raise OSError(number, os.strerror(number))
    connection = socket.socket(fileno=descriptors[0])
    connection.setblocking(False)
    return connection
