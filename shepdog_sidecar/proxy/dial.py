"""The only place where a real name is looked up and a real connection is opened."""

import asyncio
import contextlib
import errno
import re
import socket
import ssl
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from shepdog_sidecar.pen import companion, host_loopback
from shepdog_sidecar.policy.egress import Policy, Refusal, Target
from shepdog_sidecar.policy.names import LOCALHOST, LOCALHOST_ADDRESSES, as_address, is_loopback
from shepdog_sidecar.policy.upstream import UpstreamProxy, is_near
from shepdog_sidecar.proxy.authority import UpstreamTrust
from shepdog_sidecar.proxy.link import Link
from shepdog_sidecar.proxy.upstream import TurnedDown, open_tunnel

CONNECT_SECONDS = 30.0
# One address that never answers must not use up the time of the next.
_CONNECT_SECONDS_WITH_MORE_TO_TRY = 4.0
# While a server takes none of an upload, the agent is not read, so we would never see it give up.
_STALL_MILLISECONDS = 600_000
# Parts of CONNECT_SECONDS, so that a failure can say which step it was.
_PROXY_SECONDS, _TUNNEL_SECONDS = 8.0, 19.0
# Behind a proxy, a resolver may never answer. A name that can go out unresolved waits little, and seldom.
_LOOKUP_SECONDS, _OPTIONAL_LOOKUP_SECONDS, _UNANSWERED_SECONDS = 8.0, 2.0, 300.0
_MAX_UNANSWERED = 4096
_HOST_NAME = re.compile(r"[a-z0-9_.-]+")

POLICY_ERROR = Refusal("policy_error", "the policy could not be applied", "Report this as a bug.")
_LOOP = Refusal("loop", "the proxy's own listener", "Ask for the real host, through the proxy.")


class Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Unreachable(Exception):
    def __init__(self, error: str, detail: str, notice: str = "") -> None:
        self.error = error
        self.detail = detail
        # For the user, where the fault is in how the run was set up.
        self.notice = notice


def proxy_failure(proxy: UpstreamProxy, why: str) -> Unreachable:
    return Unreachable(
        "upstream_unreachable", f"the upstream proxy {why}", f"The upstream proxy {proxy.url} {why}."
    )


class Dialer:
    def __init__(self, policy: Policy, trust: UpstreamTrust) -> None:
        self.own_port: int | None = None
        # In a container, the way to the host's loopback: a Unix socket's path, or a name that stands for it.
        self.way_to_host = ""
        # By name: the number of a companion's pen. It has no address, so nothing is looked up or vetted.
        self.companions: dict[str, int] = {}
        self.proxy: UpstreamProxy | None = None
        self.host_has_proxy = False
        # By name: until when it is not looked up again.
        self._unanswered: dict[str, float] = {}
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

    def may_reuse(self, target: Target, addresses: list[str]) -> bool:
        """A rule may allow a private address for one path and not for the next."""
        if not addresses:
            return not (self.check(target) or self._policy.check_unresolved(target))
        return not any(self.check(target, each) for each in addresses)

    def hands_over(self, target: Target) -> bool:
        """Whether a plain HTTP request goes to the proxy as it is, since few allow a tunnel to port 80.

        The proxy would put an --add-host's address in `Host`, and answer TRACE with its own login.
        """
        is_plain = target.method != "TRACE" and target.path != "*"
        return is_plain and target.host not in self._policy.addresses and self._proxy_for(target) is not None

    def hint(self, target: Target) -> str:
        """For a dial that came to nothing."""
        is_far = target.host not in self.companions and not is_near(self._mapped(target.host))
        if self.proxy or not (self.host_has_proxy and is_far):
            return ""
        return (
            f"No connection to {target.authority} could be made. This machine has HTTPS_PROXY set, "
            "and the sidecar dialled directly: add --upstream-proxy env to go through that proxy."
        )

    async def open(
        self, target: Target, alpn: tuple[str, ...] | None, name: str, *, tunnels: bool = True
    ) -> tuple[Link, list[str]]:
        """Connect to a target that `check` has passed: over TLS that proves `name`, unless `alpn` is None.

        Also gives the addresses that it may lead to: none, if only the upstream proxy can resolve it.
        """
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                link, addresses = await self._reach(target, tunnels)
                if alpn is not None:
                    with _aborted_on_failure(link):
                        await link.start_tls(self._trust.context(alpn), name)
        except ssl.SSLCertVerificationError as error:
            detail = (
                f"its certificate was refused ({error.verify_message}); for a private CA, add --upstream-ca"
            )
            notice = (
                f"The certificate of {target.authority} was refused. "
                "If the upstream proxy inspects TLS, give its CA with --upstream-ca."
            )
            raise Unreachable(
                "upstream_certificate", detail, notice if self._proxy_for(target) else ""
            ) from error
        except (OSError, ValueError) as error:
            raise Unreachable("upstream_unreachable", _cause(error), self.hint(target)) from error
        return link, addresses

    def _mapped(self, host: str) -> str:
        return self._policy.addresses.get(host, host)

    def _proxy_for(self, target: Target) -> UpstreamProxy | None:
        proxy, host = self.proxy, target.host
        if not proxy or host in self.companions:
            return None
        return proxy if all(proxy.carries(each, target.port) for each in {host, self._mapped(host)}) else None

    async def _reach(self, target: Target, tunnels: bool) -> tuple[Link, list[str]]:
        if number := self.companions.get(target.host):
            connection, address = await companion.connect(Path(), number, target.port), target.host
        elif proxy := self._proxy_for(target):
            judged = await self._vetted_for_proxy(target)
            return await self._through(proxy, target, tunnels), judged
        else:
            connection, address = await self._connect(await self._vetted(target), target)
        with connection:
            return await Link.over(connection), [address]

    async def _through(self, proxy: UpstreamProxy, target: Target, tunnels: bool) -> Link:
        try:
            async with asyncio.timeout(_PROXY_SECONDS):
                addresses = await self._look_up(proxy.host, proxy.port)
                connection, _ = await self._connect(addresses, Target(proxy.host, proxy.port))
                with connection:
                    link = await Link.over(connection)
                if proxy.tls:
                    with _aborted_on_failure(link):
                        await link.start_tls(self._trust.context(()), proxy.host)
                    link.enclose()
            if tunnels:
                asked = Target(self._mapped(target.host), target.port)
                with _aborted_on_failure(link):
                    await open_tunnel(link, asked, proxy.login, _TUNNEL_SECONDS)
        except TurnedDown as refusal:
            raise proxy_failure(proxy, str(refusal)) from refusal
        except ssl.SSLCertVerificationError as error:
            why = (
                f"has a certificate that was refused ({error.verify_message}). Give its CA with --upstream-ca"
            )
            raise proxy_failure(proxy, why) from error
        except ssl.SSLError as error:
            raise proxy_failure(proxy, "does not speak TLS. Most proxies are named with http://") from error
        except (OSError, ValueError) as error:
            why = f"cannot be reached ({_cause(error)}). Check --upstream-proxy"
            raise proxy_failure(proxy, why) from error
        return link

    async def _look_up(self, host: str, port: int) -> list[str]:
        host = self._mapped(host)
        if as_address(host):
            return [host]
        if host == LOCALHOST:
            return list(LOCALHOST_ADDRESSES)
        if not _HOST_NAME.fullmatch(host):
            # A resolver would undo the escapes in such a name, and look up another than was judged.
            raise Unreachable("upstream_unreachable", "it is not a host name")
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))

    async def _vetted(self, target: Target) -> list[str]:
        """Look the name up once. What is dialled is what was judged, so rebinding gains nothing."""
        addresses = await self._look_up(target.host, target.port)
        refusals = {address: self.check(target, address) for address in addresses}
        if passed := [address for address, refusal in refusals.items() if not refusal]:
            return passed
        raise Refused(refusals[addresses[0]] or POLICY_ERROR)

    async def _vetted_for_proxy(self, target: Target) -> list[str]:
        """The proxy is given the name, for its own rules. It may pick any address, so all must pass."""
        refusal = self._policy.check_unresolved(target)
        addresses: list[str] = []
        if refusal or time.monotonic() >= self._unanswered.get(target.host, 0.0):
            try:
                async with asyncio.timeout(_LOOKUP_SECONDS if refusal else _OPTIONAL_LOOKUP_SECONDS):
                    addresses = await self._look_up(target.host, target.port)
            except TimeoutError:
                if len(self._unanswered) >= _MAX_UNANSWERED:
                    self._unanswered.clear()
                self._unanswered[target.host] = time.monotonic() + _UNANSWERED_SECONDS
            except socket.gaierror:
                pass
        if addresses:
            refusal = next(filter(None, (self.check(target, each) for each in addresses)), None)
        if refusal:
            raise Refused(refusal)
        return addresses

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


@contextlib.contextmanager
def _aborted_on_failure(link: Link) -> Iterator[None]:
    try:
        yield
    except BaseException:
        link.abort()
        raise


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or type(error).__name__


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
