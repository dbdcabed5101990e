"""The only place where a real name is looked up and a real connection is opened."""

import asyncio
import errno
import re
import socket
import ssl
from functools import lru_cache
from pathlib import Path

from shepdog_sidecar.pen import companion, host_loopback
from shepdog_sidecar.policy.egress import Policy, Refusal, Target
from shepdog_sidecar.policy.names import LOCALHOST, LOCALHOST_ADDRESSES, as_address, is_loopback
from shepdog_sidecar.proxy.authority import UpstreamTrust
from shepdog_sidecar.proxy.link import Link

CONNECT_SECONDS = 30.0
# One address that never answers must not use up the time of the next.
_CONNECT_SECONDS_WITH_MORE_TO_TRY = 4.0
# While a server takes none of an upload, the agent is not read, so we would never see it give up.
_STALL_MILLISECONDS = 600_000
_HOST_NAME = re.compile(r"[a-z0-9_.-]+")

POLICY_ERROR = Refusal("policy_error", "the policy could not be applied", "Report this as a bug.")
_LOOP = Refusal("loop", "the proxy's own listener", "Ask for the real host, through the proxy.")


class Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Unreachable(Exception):
    def __init__(self, error: str, detail: str) -> None:
        self.error = error
        self.detail = detail


class Dialer:
    def __init__(self, policy: Policy, trust: UpstreamTrust) -> None:
        self.own_port: int | None = None
        # In a container, the way to the host's loopback: a Unix socket's path, or a name that stands for it.
        self.way_to_host = ""
        # By name: the number of a companion's pen. It has no address, so nothing is looked up or vetted.
        self.companions: dict[str, int] = {}
        self._policy = policy
        self._trust = trust

    def check(self, target: Target, address: str | None = None) -> Refusal | None:
        """Ask the policy about a target, or about an address that it stands for. An error refuses."""
        try:
            if address is None or target.host in self.companions:
                return self._policy.check(target)
            is_own = _is_own(address)
            if is_own and target.port == self.own_port:
                return _LOOP
            return self._policy.check_address(target, address, is_own=is_own)
        except Exception:
            return POLICY_ERROR

    def check_tunnel(self, target: Target) -> Refusal | None:
        """Refuse a tunnel only if no request inside it could pass."""
        return None if self._policy.depends_on_request(target.host, target.port) else self.check(target)

    async def open(self, target: Target, alpn: tuple[str, ...] | None, name: str) -> tuple[Link, str]:
        """Connect to a target that `check` has passed: over TLS that proves `name`, unless `alpn` is None."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if number := self.companions.get(target.host):
                    connection, address = await companion.connect(Path(), number, target.port), target.host
                else:
                    connection, address = await self._connect(await self._vetted(target), target)
                with connection:
                    link = await Link.over(connection)
                try:
                    if alpn is not None:
                        await link.start_tls(self._trust.context(alpn), name)
                except BaseException:
                    link.abort()
                    raise
        except ssl.SSLCertVerificationError as error:
            detail = (
                f"its certificate was refused ({error.verify_message}); for a private CA, add --upstream-ca"
            )
            raise Unreachable("upstream_certificate", detail) from error
        except (OSError, ValueError) as error:
            detail = getattr(error, "strerror", None) or type(error).__name__
            raise Unreachable("upstream_unreachable", detail) from error
        return link, address

    async def _vetted(self, target: Target) -> list[str]:
        """Look the name up once. What is dialled is what was judged, so rebinding gains nothing."""
        host = self._policy.addresses.get(target.host, target.host)
        if as_address(host):
            addresses = [host]
        elif host == LOCALHOST:
            addresses = list(LOCALHOST_ADDRESSES)
        elif not _HOST_NAME.fullmatch(host):
            # A resolver would undo the escapes in such a name, and look up another than was judged.
            raise Unreachable("upstream_unreachable", "it is not a host name")
        else:
            found = await asyncio.get_running_loop().getaddrinfo(host, target.port, type=socket.SOCK_STREAM)
            addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        refusals = {address: self.check(target, address) for address in addresses}
        if passed := [address for address, refusal in refusals.items() if not refusal]:
            return passed
        raise Refused(refusals[addresses[0]] or POLICY_ERROR)

    async def _connect(self, addresses: list[str], target: Target) -> tuple[socket.socket, str]:
        connect = self._connect_to_host if self.way_to_host and is_loopback(target.host) else _connect_to
        failures = []
        for address in addresses:
            seconds = None if address == addresses[-1] else _CONNECT_SECONDS_WITH_MORE_TO_TRY
            try:
                async with asyncio.timeout(seconds):
                    return await connect(address, target.port), address
            except OSError as error:
                failures.append(error)
        # The later ones are often of a family that this machine lacks, which says nothing of the server.
        raise failures[0]

    async def _connect_to_host(self, address: str, port: int) -> socket.socket:
        if "/" in self.way_to_host:
            return await host_loopback.connect(self.way_to_host, address, port)
        found = await asyncio.get_running_loop().getaddrinfo(self.way_to_host, port, family=socket.AF_INET)
        return await _connect_to(str(found[0][4][0]), port)


async def _connect_to(address: str, port: int) -> socket.socket:
    connection = socket.socket(_family(address))
    try:
        connection.setblocking(False)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALL_MILLISECONDS)
        await asyncio.get_running_loop().sock_connect(connection, (address, port))
    except BaseException:
        connection.close()
        raise
    return connection


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


@lru_cache(maxsize=4096)
def _is_own(address: str) -> bool:
    """Only one of this machine's own addresses can be bound. Nothing is sent."""
    try:
        with socket.socket(_family(address), socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError as error:
        # Having no socket to ask with is no answer, and must not be cached as one.
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise
        return False
    return True
