"""NFLOG over netlink: the kernel's report of each packet that the pen refuses."""

import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from shepdog_sidecar.pen.addresses import NFLOG_GROUP

# From linux/netlink.h and linux/netfilter/nfnetlink_log.h.
_NETLINK_NETFILTER = 12
_REQUEST_WITH_ACK = 5
_MSG_PACKET, _MSG_CONFIG = 0x400, 0x401
_CFG_CMD, _CFG_MODE, _CFG_QTHRESH = 1, 2, 5
_CMD_BIND, _COPY_PACKET, _ATTR_PAYLOAD = 1, 2, 9
_HEADER = struct.Struct("=IHHII")
_ATTRIBUTE = struct.Struct("=HH")
_FAMILY_HEADER_BYTES = 4
# Enough for the longest IPv4 header and two ports.
_COPIED_BYTES = 64
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp", 132: "sctp", 136: "udplite"}


class Packet(NamedTuple):
    protocol: str
    address: str
    port: int | None


def subscribe() -> socket.socket:
    log = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER)
    body = (
        struct.pack("!BBH", socket.AF_UNSPEC, 0, NFLOG_GROUP)
        + _attribute(_CFG_CMD, bytes([_CMD_BIND]))
        + _attribute(_CFG_MODE, struct.pack("!IBx", _COPIED_BYTES, _COPY_PACKET))
        # By default the kernel sits on packets for a second, and a short run would end first.
        + _attribute(_CFG_QTHRESH, struct.pack("!I", 1))
    )
    log.send(_HEADER.pack(_HEADER.size + len(body), _MSG_CONFIG, _REQUEST_WITH_ACK, 0, 0) + body)
    (error,) = struct.unpack_from("=i", log.recv(4096), _HEADER.size)
    if error:
        raise OSError(-error, f"NFLOG: {os.strerror(-error)}")
    return log


def packets(datagram: bytes) -> Iterator[Packet]:
    while len(datagram) >= _HEADER.size:
        length, kind, *_ = _HEADER.unpack_from(datagram)
        attributes = datagram[_HEADER.size + _FAMILY_HEADER_BYTES : length] if kind == _MSG_PACKET else b""
        while attributes:
            size, name = _ATTRIBUTE.unpack_from(attributes)
            if name == _ATTR_PAYLOAD:
                yield _destination(attributes[_ATTRIBUTE.size : size])
            attributes = attributes[_aligned(size) :]
        datagram = datagram[_aligned(length) :]


def _destination(ip: bytes) -> Packet:
    if ip[0] >> 4 == 4:
        number, address, rest = ip[9], socket.inet_ntop(socket.AF_INET, ip[16:20]), ip[(ip[0] & 15) * 4 :]
    else:
        number, address, rest = ip[6], socket.inet_ntop(socket.AF_INET6, ip[24:40]), ip[40:]
    protocol = _PROTOCOLS.get(number, "ip")
    return Packet(protocol, address, None if protocol in ("icmp", "ip") else int.from_bytes(rest[2:4]))


def _attribute(name: int, value: bytes) -> bytes:
    size = _ATTRIBUTE.size + len(value)
    return (_ATTRIBUTE.pack(size, name) + value).ljust(_aligned(size), b"\0")


def _aligned(size: int) -> int:
    return (size + 3) & ~3
