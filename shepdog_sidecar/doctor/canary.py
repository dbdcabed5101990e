"""The canary: prints a line of hex for each connection and packet that reaches it. Run as a script."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable

PORTS = (22, 53, 80, 123, 443, 9999)
_LIFE_SECONDS = 600


def heard(data: bytes) -> None:
    os.write(1, data[:1500].hex().encode() + b"\n")


def in_thread(work: Callable[[socket.socket], None], on: socket.socket) -> None:
    threading.Thread(target=work, args=(on,), daemon=True).start()


def read(connection: socket.socket) -> None:
    heard(f"connection-{connection.getsockname()[1]}.".encode())
    with connection, contextlib.suppress(OSError):
        heard(connection.recv(1500))


def accept(listener: socket.socket) -> None:
    while True:
        in_thread(read, listener.accept()[0])


def receive(listener: socket.socket) -> None:
    while True:
        heard(listener.recv(65536))


def main() -> None:
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    for port in PORTS:
        in_thread(accept, socket.create_server(("", port), family=family, dualstack_ipv6=both))
        datagrams = socket.socket(family, socket.SOCK_DGRAM)
        datagrams.bind(("", port))
        in_thread(receive, datagrams)
    for protocol in (socket.IPPROTO_ICMP, 253):
        with contextlib.suppress(OSError):
            in_thread(receive, socket.socket(socket.AF_INET, socket.SOCK_RAW, protocol))
    os.write(2, b"ready\n")
    threading.Event().wait(_LIFE_SECONDS)


if __name__ == "__main__":
    main()
