"""The front door in the pen: redirected connections, DNS, and the kernel's word of refused packets."""

import asyncio
import errno
import gc
import importlib
import socket
import threading
from concurrent.futures import Future
from types import ModuleType

from shepdog_sidecar.pen import nflog
from shepdog_sidecar.pen.addresses import PROXY_PORT
from shepdog_sidecar.pen.handover import PenSockets
from shepdog_sidecar.policy.egress import Refusal, Target
from shepdog_sidecar.policy.names import LOCALHOST, LOCALHOST_ADDRESSES, as_address, is_loopback, normal_host
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.dns import POOL, Resolver
from shepdog_sidecar.proxy.gateway import Gateway

MAX_REFUSED_DESTINATIONS = 10_000
_SO_ORIGINAL_DST = 80
_REPORTS_PER_TURN = 1024

_ONLY_TCP = Refusal("udp", "only TCP leaves the pen", "Use TCP; HTTP/3 clients fall back by themselves.")
_UNASSIGNED = Refusal("unassigned", "no name was given this address", "Connect to the host by its name.")
_OWN_PORT = Refusal("loop", "the sidecar's own listener", "Connect to the real host; no proxy is needed.")


class PenDoor:
    def __init__(self, gateway: Gateway, own_names: tuple[str, ...]) -> None:
        self._gateway = gateway
        self._resolver = Resolver(gateway, own_names)
        self._refused: set[nflog.Packet] = set()
        self._sockets: PenSockets | None = None
        self._accept: Future[ModuleType] = Future()

    def _preload(self) -> None:
        """Import mitmproxy while the agent starts. The first connection waits for it."""

        def load() -> None:
            try:
                self._accept.set_result(importlib.import_module("shepdog_sidecar.proxy.accept"))
                # A full collection that walks all the imported modules would stall every stream.
                gc.freeze()
            except Exception as error:
                self._accept.set_exception(error)

        self._accept.set_running_or_notify_cancel()
        threading.Thread(target=load, daemon=True).start()

    def open(self, sockets: PenSockets) -> None:
        self._sockets = sockets
        self._preload()
        loop = asyncio.get_running_loop()
        for listener in sockets.proxy:
            self._gateway.accept_on(listener, self._serve)
        for listener in sockets.dns_tcp:
            self._gateway.accept_on(listener, self._resolver.serve_tcp)
        for listener in sockets.dns_udp:
            loop.add_reader(listener, self._resolver.serve_udp, listener)
        loop.add_reader(sockets.refused, self._note_refused, sockets.refused)

    def close(self) -> None:
        if self._sockets:
            for each in (self._sockets.refused, *self._sockets.dns_udp):
                asyncio.get_running_loop().remove_reader(each)
            self._note_refused(self._sockets.refused)

    async def _serve(self, connection: socket.socket) -> None:
        destination = self._locate(*_original_destination(connection))
        if not self._accept.done():
            await asyncio.wrap_future(self._accept)
        await self._accept.result().serve_connection(self._gateway, connection, destination)

    def _locate(self, address: str, port: int) -> Destination:
        host = self._resolver.names.get(address, address)
        is_named = port in self._gateway.policy.loopback_ports
        if is_loopback(address) and (
            port == PROXY_PORT or is_named or not self._gateway.mocks(address, port)
        ):
            # Loopback is dialled on the agent's behalf only at the ports that the user named.
            if port == PROXY_PORT or not is_named:
                return Destination(host, port, refusal=_OWN_PORT)
            # Clients differ in which address they try first, and rules and cassettes need one name.
            return Destination(LOCALHOST if address in LOCALHOST_ADDRESSES else host, port, dialled=address)
        literal = as_address(host)
        return Destination(host, port, refusal=_UNASSIGNED if literal and literal in POOL else None)

    def _note_refused(self, log: socket.socket) -> None:
        for _ in range(_REPORTS_PER_TURN):
            try:
                datagram = log.recv(65536)
            except OSError as error:
                # In a flood the kernel drops reports. The packets were refused all the same.
                if error.errno == errno.ENOBUFS:
                    continue
                return
            for packet in nflog.packets(datagram):
                if packet not in self._refused and len(self._refused) < MAX_REFUSED_DESTINATIONS:
                    self._refused.add(packet)
                    target = Target(
                        self._resolver.names.get(packet.address, packet.address), packet.port or 0
                    )
                    self._gateway.recorder.denied(target, packet.protocol, _ONLY_TCP, None)


def _original_destination(connection: socket.socket) -> tuple[str, int]:
    if connection.family == socket.AF_INET:
        raw = connection.getsockopt(socket.IPPROTO_IP, _SO_ORIGINAL_DST, 16)
        address = socket.inet_ntop(socket.AF_INET, raw[4:8])
    else:
        raw = connection.getsockopt(socket.IPPROTO_IPV6, _SO_ORIGINAL_DST, 28)
        address = socket.inet_ntop(socket.AF_INET6, raw[8:24])
    return normal_host(address), int.from_bytes(raw[2:4])
