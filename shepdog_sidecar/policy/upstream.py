"""A company's proxy: where it is, who logs in to it, and which hosts are dialled directly."""

import base64
import contextlib
import fnmatch
import ipaddress
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.masking import MIN_MASKED_LENGTH
from shepdog_sidecar.policy.names import as_address, is_loopback, normal_host
from shepdog_sidecar.settings import PROXY_AUTH
from shepdog_sidecar.text import shown

DOCKER_HOST_NAME = "host.docker.internal"

_URL = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<host>\[[0-9a-f:.]+\]|[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?)"
    r"(?::(?P<port>[0-9]{1,5}))?/?"
)
_EXEMPTION = re.compile(r"(?:\*?\.)?(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.*-]+)(?::(?P<port>[0-9]{1,5}))?")

Exemption = Callable[[str, int], bool]


@dataclass(frozen=True)
class Login:
    """USER:PASSWORD, or nothing."""

    text: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.text and (":" not in self.text or not self.text.isprintable()):
            raise UsageError(f"{PROXY_AUTH} is not USER:PASSWORD on one line", "Check the variable.")

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def token(self) -> str:
        return base64.b64encode(self.text.encode()).decode()

    @property
    def spellings(self) -> list[str]:
        """What gives it away. Some proxies take a key as the user's name, with no password."""
        user, _, password = self.text.partition(":")
        forms = self.text, password or user, self.token.rstrip("=")
        return [each for each in forms if len(each) >= MIN_MASKED_LENGTH]

    def is_in(self, text: str) -> bool:
        forms = [*self.spellings, f"{self.text}@"] if self else []
        return any(each in text or each in unquote(text) for each in forms)

    def is_passed_by(self, name: str, value: str | None) -> bool:
        """Whether a variable is there to hand the login on, as HTTPS_PROXY is."""
        return name == PROXY_AUTH or (name.lower().endswith("proxy") and self.is_in(value or ""))


@dataclass(frozen=True)
class UpstreamProxy:
    host: str
    port: int
    tls: bool
    login: Login
    _exemptions: tuple[Exemption, ...]

    @classmethod
    def parse(cls, url: str, no_proxy: Iterable[str] = (), login: str = "") -> "UpstreamProxy":
        """A refusal never quotes the URL, which may hold a password."""
        if "@" in url:
            raise UsageError(
                "--upstream-proxy holds a login, which files and the process list would show",
                f"Leave it out and export {PROXY_AUTH}=USER:PASSWORD, or give --upstream-proxy env.",
            )
        parts = _URL.fullmatch(url.strip().lower())
        tls = bool(parts and parts["scheme"] == "https")
        port = int((parts and parts["port"]) or (443 if tls else 80))
        if not parts or not 0 < port < 65536 or (":" in parts["host"] and not _address(parts["host"])):
            raise UsageError(
                "The upstream proxy is not http://HOST:PORT or https://HOST:PORT",
                "Give an HTTP proxy's own address. SOCKS and PAC files are not supported.",
            )
        exemptions = tuple(map(exemption, entries(no_proxy)))
        return cls(normal_host(parts["host"]), port, tls, Login(login), exemptions)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    def carries(self, host: str, port: int) -> bool:
        return not (is_near(host) or any(covers(host, port) for covers in self._exemptions))


def is_near(host: str) -> bool:
    """Whether it means this machine, and would mean another to a proxy."""
    return is_loopback(host) or host == DOCKER_HOST_NAME


def host_variable(name: str) -> str:
    """As most programs read a proxy variable: in lower case first."""
    return (os.environ.get(name.lower()) or os.environ.get(name.upper(), "")).strip()


def entries(lists: Iterable[str]) -> list[str]:
    return [entry for text in lists for entry in re.split(r"[\s,;]+", text) if entry]


def exemption(entry: str) -> Exemption:
    """One entry of a no-proxy list."""
    with contextlib.suppress(ValueError):
        network = ipaddress.ip_network(entry.strip("[]"), strict=False)
        return lambda host, _: (address := as_address(host)) is not None and address in network
    if not (parts := _EXEMPTION.fullmatch(entry)):
        raise UsageError(
            f"--no-proxy {shown(entry)} is not a host, a domain or an address range",
            "Write it as in corp.example,git.example:8443,10.0.0.0/8",
        )
    name, only = normal_host(parts["host"]), parts["port"] and int(parts["port"])
    # `10.*` means addresses. It must not take in 10.shop.example.
    is_numeric = bool(re.fullmatch(r"[0-9][0-9.*]*", name))
    patterns = [name] if is_numeric else [name, f"*.{name}"]
    return lambda host, port: (
        only in (None, port)
        and (not is_numeric or as_address(host) is not None)
        and any(fnmatch.fnmatchcase(host, each) for each in patterns)
    )


def _address(bracketed: str) -> bool:
    return as_address(bracketed.strip("[]")) is not None
