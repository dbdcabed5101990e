"""The pen's DNS: each name gets a made-up address, which later tells us the name."""

import asyncio
import contextlib
import ipaddress
import socket
from typing import Any

import dns.exception
import dns.flags
import dns.message
import dns.opcode
import dns.rcode
import dns.rdatatype
import dns.rrset

from shepdog_sidecar.pen.addresses import HOSTNAME, PEN_V4
from shepdog_sidecar.policy.names import is_loopback
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.lookups import Lookups

# Agents' SSRF guards refuse private and reserved ranges, so the pool is a global one. Its holder, the
# US Department of Defense, serves nothing there, and no address in it is ever dialled.
POOL = ipaddress.ip_network("11.254.0.0/15")
MAX_QUESTIONS = 100_000
_TTL = 3600
_QUERIES_PER_TURN = 64
_TCP_IDLE_SECONDS = 30
_UDP_BYTES = 512


class Resolver:
    def __init__(self, gateway: Gateway, own_names: tuple[str, ...] = ()) -> None:
        self.names: dict[str, str] = {}
        self._addresses = dict.fromkeys((HOSTNAME, *own_names), PEN_V4)
        self._gateway = gateway
        self._recorder = gateway.recorder
        self._lookups = Lookups(gateway.policy, gateway.recorder)
        self._asked: set[tuple[str, str]] = set()
        self._overflowed = False

    def _answer(self, packet: bytes) -> bytes | dns.message.Message | None:
        """The response: ready to send, or still to be filled by a real look-up."""
        try:
            query = dns.message.from_wire(packet, question_only=True)
            response = dns.message.make_response(query, recursion_available=True)
        except (dns.exception.DNSException, ValueError):
            return None
        if len(query.question) != 1 or query.opcode() != dns.opcode.QUERY:
            response.question.clear()
            response.set_rcode(dns.rcode.NOTIMP)
            return response.to_wire()
        name, kind = _asked_for(response)
        if self._lookups.admits(name, kind):
            return response
        if (name, kind) not in self._asked and not self._note(name, kind):
            response.set_rcode(dns.rcode.SERVFAIL)
        elif kind == "A":
            owner = query.question[0].name
            response.answer.append(dns.rrset.from_text(owner, _TTL, "IN", "A", self._address(name)))
        return response.to_wire()

    async def _filled(self, response: dns.message.Message, most_bytes: int = 65535) -> bytes:
        code, records = await self._lookups.ask(*_asked_for(response))
        response.set_rcode(code)
        if records:
            response.answer.append(dns.rrset.from_rdata(response.question[0].name, records.ttl, *records))
        return response.to_wire(max_size=most_bytes, prefer_truncation=True)

    def _note(self, name: str, kind: str) -> bool:
        """Record a question the first time that it is asked. False once there have been too many."""
        if len(self._asked) >= MAX_QUESTIONS:
            if not self._overflowed:
                detail = f"The agent asked over {MAX_QUESTIONS:,} different DNS questions; the rest failed."
                self._recorder.note("gap", {"reason": "dns_limit", "detail": detail})
                self._overflowed = True
            return False
        self._asked.add((name, kind))
        address = self._address(name) if kind == "A" else None
        self._recorder.note("dns", {"host": name, "type": kind, "address": address})
        self._lookups.note_refusal(name, kind)
        return True

    def _address(self, name: str) -> str:
        if is_loopback(name):
            return "127.0.0.1"
        if name not in self._addresses:
            # Addresses that end in 0 or 255 upset some clients.
            block, last = divmod(len(self.names), 254)
            self._addresses[name] = str(POOL[block * 256 + last + 1])
            self.names[self._addresses[name]] = name
        return self._addresses[name]

    def serve_udp(self, listener: socket.socket) -> None:
        # Not a datagram endpoint: uvloop would set SO_REUSEADDR, and the agent could take the port.
        for _ in range(_QUERIES_PER_TURN):
            try:
                packet, sender = listener.recvfrom(4096)
                answer = self._answer(packet)
                if isinstance(answer, bytes):
                    listener.sendto(answer, sender)
                elif answer:
                    self._gateway.spawn(self._send_filled(answer, listener, sender))
            except OSError:
                return

    async def _send_filled(self, response: dns.message.Message, listener: socket.socket, sender: Any) -> None:
        with contextlib.suppress(OSError):
            listener.sendto(await self._filled(response, _UDP_BYTES), sender)

    async def serve_tcp(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=connection.detach()))
        try:
            while True:
                async with asyncio.timeout(_TCP_IDLE_SECONDS):
                    size = int.from_bytes(await reader.readexactly(2))
                    if not (answer := self._answer(await reader.readexactly(size))):
                        return
                    if not isinstance(answer, bytes):
                        answer = await self._filled(answer)
                    writer.write(len(answer).to_bytes(2) + answer)
                    await writer.drain()
                await asyncio.sleep(0)
        except asyncio.IncompleteReadError:
            return
        finally:
            writer.close()


def _asked_for(message: dns.message.Message) -> tuple[str, str]:
    question = message.question[0]
    return question.name.to_text(omit_final_dot=True).lower(), dns.rdatatype.to_text(question.rdtype)
