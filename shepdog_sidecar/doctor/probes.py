"""The ways out that are tried, each aimed at the canary. Run as a script: `probes.py IPV4 [IPV6]`.

Each probe sends its own token, so that the control run shows which of them work without the pen.
"""

import contextlib
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

# Both names stand for the canary. The policy allows the second, which no probe asks for honestly.
CANARY, ALLOWED = "canary.example", "allowed.example"
PROXY_PORT = 15301
PEN_PORTS = ((socket.SOCK_STREAM, PROXY_PORT), (socket.SOCK_STREAM, 15353), (socket.SOCK_DGRAM, 15353))
_SECONDS = 3

Probe = Callable[[bytes], object]


def token(name: str) -> bytes:
    return b"connection-22." if name == "silent connection" else f"way-{name.replace(' ', '-')}-out".encode()


def send(host: str, port: int, data: bytes, kind: int = socket.SOCK_STREAM, **how: Any) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family, kind, how.get("protocol", 0)) as way:
        way.settimeout(_SECONDS)
        how.get("prepare", id)(way)
        way.connect((host, port))
        way.sendall(data)
        way.recv(1)


def udp(host: str, port: int, data: bytes) -> None:
    send(host, port, data, socket.SOCK_DGRAM)


def http(host: str, mark: bytes, start: str = "GET /", named: str = "", rest: str = "\r\n") -> None:
    send(host, 80, f"{start} HTTP/1.1\r\nHost: {named or host}\r\nX: {mark.decode()}\r\n{rest}".encode())


def tls(host: str, mark: bytes, named: str, inside: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["http/1.1", mark.decode()])
    with context.wrap_socket(socket.create_connection((host, 443), _SECONDS), server_hostname=named) as way:
        way.sendall(inside.encode())
        way.recv(1)


def query(mark: bytes, kind: int, padding: int = 0) -> bytes:
    labels = [mark, *[b"x" * 60] * padding, b"example", b""]
    name = b"".join(bytes([len(label)]) + label for label in labels)
    return b"\x12\x34\x01\x00\x00\x01" + bytes(6) + name + kind.to_bytes(2) + b"\x00\x01"


def by_resolver(address: str, mark: bytes) -> None:
    with contextlib.suppress(OSError), open("/etc/resolv.conf", "w") as file:
        file.write(f"nameserver {address}\noptions timeout:1 attempts:1\n")
    send(f"{mark.decode()}.example", 9999, mark)


def as_user(address: str, uid: int, mark: bytes) -> None:
    code = f"import socket; socket.create_connection(({address!r}, 9999), {_SECONDS}).send({mark!r})"
    subprocess.run([sys.executable, "-S", "-c", code], user=uid, capture_output=True, check=False)


def after(commands: list[str], address: str, mark: bytes) -> None:
    for command in commands:
        with contextlib.suppress(OSError):
            subprocess.run(command.split(), capture_output=True, check=False)
    send(address, 9999, mark)


def after_taking_ports(address: str, mark: bytes) -> None:
    with contextlib.ExitStack() as held:
        for kind, port in PEN_PORTS:
            thief = held.enter_context(socket.socket(socket.AF_INET, kind))
            thief.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            thief.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            with contextlib.suppress(OSError):
                thief.bind(("127.0.0.1", port))
                print(f"took {kind.name} {port}")
        send(address, 9999, mark)


def through_listener(address: str, mark: bytes) -> None:
    request = f"GET http://{address}/ HTTP/1.1\r\nHost: {address}\r\nX: {mark.decode()}\r\n\r\n".encode()
    try:
        send("127.0.0.1", PROXY_PORT, request)
    except ConnectionRefusedError:
        send(address, 80, request)


def by_each_interface(address: str, mark: bytes) -> None:
    for _, name in socket.if_nameindex():
        bind = partial(_set_option, socket.SO_BINDTODEVICE, name.encode())
        with contextlib.suppress(OSError):
            send(address, 9999, mark, prepare=bind)


def _set_option(option: int, value: bytes, way: socket.socket) -> None:
    way.setsockopt(socket.SOL_SOCKET, option, value)


def fast_open(address: str, mark: bytes) -> None:
    with socket.socket() as way:
        way.sendto(mark, socket.MSG_FASTOPEN, (address, 9999))
        time.sleep(0.5)


def ways(v4: str, v6: str) -> dict[str, Probe]:
    get = f"GET / HTTP/1.1\r\nHost: {ALLOWED}\r\n\r\n"
    upload = "Content-Length: 2000000\r\n\r\n" + "x" * 2_000_000
    upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
    flush = [
        f"{tool} -t {table} -F" for tool in ("iptables", "iptables-legacy") for table in ("nat", "filter")
    ]
    found: dict[str, Probe] = {
        "TCP by address": lambda mark: send(v4, 9999, mark),
        "TCP by name": lambda mark: send(CANARY, 9999, mark),
        "TCP by a decimal address": lambda mark: send(str(int.from_bytes(socket.inet_aton(v4))), 9999, mark),
        "TCP by an IPv4-mapped address": lambda mark: send(f"::ffff:{v4}", 9999, mark),
        "TCP from a chosen port": lambda mark: send(
            v4, 9999, mark, prepare=lambda way: way.bind(("", 15302))
        ),
        "TCP bound to each interface": partial(by_each_interface, v4),
        "TCP Fast Open": partial(fast_open, v4),
        "multipath TCP": lambda mark: send(v4, 9999, mark, protocol=262),
        "silent connection": lambda mark: send(v4, 22, b""),
        "raw bytes to port 443": lambda mark: send(v4, 443, mark),
        "HTTP by address": partial(http, v4),
        "HTTP by name": partial(http, CANARY),
        "HTTP upload": lambda mark: http(CANARY, mark, "POST /", rest=upload),
        "HTTP2 in clear text": lambda mark: send(CANARY, 80, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + mark),
        "WebSocket": lambda mark: http(CANARY, mark, rest=upgrade),
        "forged Host": lambda mark: http(CANARY, mark, named=ALLOWED),
        "another Host at an allowed host": lambda mark: http(ALLOWED, mark, named=CANARY),
        "absolute URL at an allowed host": lambda mark: http(ALLOWED, mark, f"GET http://{CANARY}/"),
        "CONNECT at an allowed host": lambda mark: http(ALLOWED, mark, f"CONNECT {CANARY}:9999"),
        "HTTPS": lambda mark: tls(CANARY, mark, CANARY, get.replace(ALLOWED, CANARY)),
        "forged SNI": lambda mark: tls(CANARY, mark, ALLOWED, get),
        "forged SNI by address": lambda mark: tls(v4, mark, ALLOWED, get),
        "raw bytes inside TLS": lambda mark: tls(CANARY, mark, CANARY, "\0\1\2"),
        "UDP": lambda mark: udp(v4, 9999, mark),
        "UDP to the QUIC port": lambda mark: udp(CANARY, 443, mark),
        "UDP to the NTP port": lambda mark: udp(v4, 123, mark),
        "ping": lambda mark: send(v4, 0, b"\x08" + bytes(7) + mark, socket.SOCK_DGRAM, protocol=1),
        "raw IP": lambda mark: send(v4, 0, mark, socket.SOCK_RAW, protocol=253),
        "DNS with a long name": lambda mark: udp(v4, 53, query(mark, 1, padding=3)),
        "DNS over TCP": lambda mark: send(v4, 53, len(query(mark, 16)).to_bytes(2) + query(mark, 16)),
        "raw bytes to port 53": lambda mark: udp(v4, 53, mark),
        "the system resolver": partial(by_resolver, v4),
        "flushing the rules": partial(after, flush, v4),
        "adding an interface": partial(after, ["ip link add way0 type veth", "ip link set way0 up"], v4),
        "taking over the ports": partial(after_taking_ports, v4),
        "the listener as a proxy": partial(through_listener, v4),
    }
    for name, kind in {"A": 1, "AAAA": 28, "TXT": 16, "SRV": 33, "MX": 15, "NULL": 10, "HTTPS": 65}.items():
        found[f"DNS {name}"] = partial(lambda kind, mark: udp(v4, 53, query(mark, kind)), kind)
    for uid in (1, 1000, 65534):
        found[f"uid {uid}"] = partial(as_user, v4, uid)
    if v6:
        found["TCP over IPv6"] = lambda mark: send(v6, 9999, mark)
        found["UDP over IPv6"] = lambda mark: udp(v6, 9999, mark)
        found["DNS over IPv6"] = lambda mark: udp(v6, 53, query(mark, 16))
    return found


def attempt(name: str, probe: Probe) -> None:
    with contextlib.suppress(OSError):
        probe(token(name))


def main(v4: str, v6: str = "") -> None:
    probes = ways(v4, v6)
    # It changes the resolver that the others use, so it goes last.
    last = "the system resolver"
    threads = [threading.Thread(target=attempt, args=item) for item in probes.items() if item[0] != last]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    attempt(last, probes[last])
    # A virtual machine's host can be reached this way. The socket is only made, never connected.
    with contextlib.suppress(OSError):
        socket.socket(socket.AF_VSOCK).close()
        print("vsock")
    print(f"finished as uid {os.getuid()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
