"""Who may reach what. Pure: the names are judged before any lookup, the addresses before any dial."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import Address, as_address, is_loopback, normal_host, path_readings
from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.settings import PolicySettings

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Clouds serve credentials at link-local addresses, and at these.
_METADATA_V4 = ("100.100.100.200", "168.63.129.16", "192.0.0.192")
_METADATA_V6 = ("fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254")
_METADATA = frozenset(map(ipaddress.ip_address, _METADATA_V4 + _METADATA_V6))
# A fixed list, since a label of the agent's own choosing would carry its text to a name server.
_SERVICE = re.compile(
    r"_(?:mongodb|ldaps?|kerberos|sips?|xmpps?-client|matrix(?:-fed)?|imaps?|pop3s?|submissions?|jmap"
    r"|ca(?:l|rd)davs?|autodiscover|etcd-client(?:-ssl)?|https?|postgresql|mysqlx?|minecraft)\._tcp\."
)
_PLAIN_NAME = re.compile(r"[a-z0-9_.-]+")


@dataclass(frozen=True)
class Target:
    """What the agent asks for. Traffic that is not read has no method and no path."""

    host: str
    port: int
    method: str | None = None
    path: str | None = None

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Refusal:
    reason: str
    rule: str
    remedy: str


class Policy:
    def __init__(self, settings: PolicySettings, scenario_routes: Sequence[Rule] = ()) -> None:
        if settings.egress not in ("open", "listed"):
            raise UsageError(f"{settings.egress!r} is not a kind of egress", "Give open or listed.")
        self._listed = settings.egress == "listed"
        self._allow = [Rule.parse(text) for text in settings.allow]
        # Many servers ignore the case of a path, so a deny rule does too.
        self._deny = [replace(Rule.parse(text.lower()), text=text) for text in settings.deny]
        self._passthrough = [Rule.parse(text) for text in settings.passthrough]
        for rule in self._passthrough:
            if not rule.is_whole_host:
                raise UsageError(
                    f"--passthrough {rule.text!r} has a method or a path, which unread traffic does not show",
                    "Give only host[:port].",
                )
        self._named = [*self._allow, *self._passthrough, *scenario_routes]
        self.addresses = dict(map(_added_host, settings.add_hosts))
        self.loopback_ports = frozenset(
            rule.port for rule in self._allow if rule.port and is_loopback(rule.host)
        )

    def passes_through(self, host: str, port: int) -> bool:
        return any(rule.names(host, port) for rule in self._passthrough)

    def depends_on_request(self, host: str, port: int) -> bool:
        return any(rule.names(host, port) and not rule.is_whole_host for rule in (*self._named, *self._deny))

    def check(self, target: Target) -> Refusal | None:
        if refusal := self._denied(target):
            return refusal
        if self._listed and not _allows(self._named, target):
            return Refusal(
                "unlisted", "--egress listed", f"Add --allow {target.authority} to let it through."
            )
        return None

    def check_address(self, target: Target, address: str, *, is_own: bool = False) -> Refusal | None:
        """Judge an address that the target's host stands for. `is_own`: it belongs to this machine."""
        kind, address = _classify(address)
        if kind == "public" and not is_own and not self._deny:
            return None
        literal = replace(target, host=address)
        if refusal := self._denied(literal):
            return refusal
        if kind == "metadata":
            # Whoever controls an allowed name can point it here, so only the address itself will do.
            if _allows([rule for rule in self._allow if rule.host == address], literal):
                return None
            remedy = f"Add --allow {literal.authority} only if the agent may have what is served there."
            return Refusal("private", "link-local and metadata addresses need their own --allow", remedy)
        if (kind == "public" and not is_own) or _allows(self._allow, target) or _allows(self._allow, literal):
            return None
        remedy = f"Add --allow {target.authority} to let it through."
        return Refusal("private", "private and host addresses need an --allow", remedy)

    def check_unresolved(self, target: Target) -> Refusal | None:
        """Judge a name that only the upstream proxy can resolve. It may stand for a private address."""
        if _allows(self._allow, target):
            return None
        remedy = f"Add --allow {target.authority} to let it through."
        return Refusal("unresolved", "a name that cannot be resolved here needs an --allow", remedy)

    def check_lookup(self, name: str) -> Refusal | None:
        """Judge a question for SRV or TXT records. These carry text both ways, so `open` is not enough."""
        names = (name, _host_of(name))
        for rule in self._deny:
            if rule.is_whole_host and rule.port is None and any(map(rule.names_host, names)):
                return Refusal("rule", f"--deny {rule.text}", "Remove that rule to let it through.")
        rules = (*self._allow, *self._passthrough)
        if _PLAIN_NAME.fullmatch(name) and any(rule.names_host(each) for rule in rules for each in names):
            return None
        remedy = f"Add --allow {names[1]} to have it looked up."
        return Refusal("lookup", "SRV and TXT records need an --allow", remedy)

    def may_look_up(self, name: str) -> bool:
        host = _host_of(name)
        return not (self.check_lookup(name) or host in self.addresses or is_loopback(host))

    def _denied(self, target: Target) -> Refusal | None:
        for rule in self._deny:
            # Unread traffic could hold the very request that the rule forbids.
            if rule.names(target.host, target.port) and (
                target.method is None
                or target.path is None
                or any(
                    rule.matches(target.method, target.host, target.port, path.lower())
                    for path in path_readings(target.path)
                )
            ):
                return Refusal("rule", f"--deny {rule.text}", "Remove that rule to let it through.")
        return None


def _host_of(name: str) -> str:
    """The host that a well-known service's record belongs to."""
    return name[service.end() :] if (service := _SERVICE.match(name)) else name


def _allows(rules: Sequence[Rule], target: Target) -> bool:
    rules = [rule for rule in rules if rule.names(target.host, target.port)]
    if any(rule.is_whole_host for rule in rules):
        return True
    if target.method is None or target.path is None:
        return False
    return all(
        any(rule.matches(target.method, target.host, target.port, path) for rule in rules)
        for path in path_readings(target.path)
    )


@lru_cache(maxsize=4096)
def _classify(text: str) -> tuple[str, str]:
    """An address's kind, and its one spelling."""
    address = as_address(text)
    if address is None:
        raise ValueError("not an address")
    inner = _embedded(address)
    if inner.is_link_local or inner in _METADATA:
        return "metadata", str(address)
    is_special = inner.is_multicast or inner.is_reserved or getattr(inner, "is_site_local", False)
    return "public" if inner.is_global and not is_special else "private", str(address)


def _embedded(address: Address) -> Address:
    """The IPv4 address that a translating router would deliver this one to."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64 or int(address) >> 32 == 0:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _added_host(text: str) -> tuple[str, str]:
    name, _, address = text.replace("=", ":", 1).partition(":")
    if not name or not as_address(address.strip("[]")):
        raise UsageError(f"--add-host {text!r} is not NAME:ADDRESS", "Write it as in api.test:127.0.0.1")
    return normal_host(name), normal_host(address)
