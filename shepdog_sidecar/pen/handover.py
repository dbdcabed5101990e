"""The pen opens its listening sockets and hands them to the sidecar, which lives in another namespace."""

import contextlib
import json
import socket
from typing import NamedTuple

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import nflog
from shepdog_sidecar.pen.addresses import DNS_PORT, LAUNCHER, PROXY_PORT

BACKLOG = 4096
_MAX_SOCKETS = 16


class PenSockets(NamedTuple):
    launcher: socket.socket
    refused: socket.socket
    proxy: list[socket.socket]
    dns_tcp: list[socket.socket]
    dns_udp: list[socket.socket]


def open_sockets(ipv6: bool) -> list[socket.socket]:
    """The sockets, in the order that `receive` expects."""
    launcher = _listen(socket.AF_UNIX, socket.SOCK_STREAM, LAUNCHER)
    sockets = [launcher, nflog.subscribe()]
    for family, host in [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")][: 1 + ipv6]:
        sockets += [
            _listen(family, socket.SOCK_STREAM, (host, PROXY_PORT)),
            _listen(family, socket.SOCK_STREAM, (host, DNS_PORT)),
            _listen(family, socket.SOCK_DGRAM, (host, DNS_PORT)),
        ]
    return sockets


def _listen(family: int, kind: int, address: str | tuple[str, int]) -> socket.socket:
    # No SO_REUSEADDR, here or later: with it the agent could bind the same port and take it over.
    listener = socket.socket(family, kind)
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen(BACKLOG)
    return listener


def send(sidecar: socket.socket, sockets: list[socket.socket]) -> None:
    socket.send_fds(sidecar, [b"null"], [each.fileno() for each in sockets])
    for each in sockets:
        each.close()


def send_failure(sidecar: socket.socket, error: HarnessError) -> None:
    sidecar.sendall(json.dumps([error.problem, error.remedy]).encode())


def serve_sockets(sidecar: socket.socket) -> None:
    """Until the sidecar goes, answer each address family that it names with an unconnected socket.

    A socket stays in the namespace where it was made, so with it the sidecar can dial the agent's port.
    """
    with contextlib.suppress(OSError):
        while family := sidecar.recv(1):
            try:
                made = socket.socket(family[0])
            except OSError:
                sidecar.sendall(b"-")
                continue
            with made:
                socket.send_fds(sidecar, [b"+"], [made.fileno()])


def new_socket(pen: socket.socket, family: int) -> socket.socket | None:
    """None if the pen's kernel lacks that family, or the pen has gone."""
    try:
        pen.sendall(bytes([family]))
        _, descriptors, _, _ = socket.recv_fds(pen, 1, 1)
    except OSError:
        return None
    made = socket.socket(fileno=descriptors[0]) if descriptors else None
    if made:
        made.setblocking(False)
    return made


def receive(pen: socket.socket) -> PenSockets:
    message, descriptors, _, _ = socket.recv_fds(pen, 65536, _MAX_SOCKETS)
    if not message:
        raise HarnessError("The pen ended before it was ready", "Read its log.")
    if failure := json.loads(message):
        raise HarnessError(*failure)
    sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    for each in sockets:
        each.setblocking(False)
    return PenSockets(sockets[0], sockets[1], sockets[2::3], sockets[3::3], sockets[4::3])
