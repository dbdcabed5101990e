"""One spelling for each host and path, so that a rule cannot be dodged by another."""

import contextlib
import ipaddress
import posixpath
import re
from functools import lru_cache
from urllib.parse import unquote

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

LOCALHOST = "localhost"
LOCALHOST_ADDRESSES = ("127.0.0.1", "::1")
# DNS allows 253 characters. The rest is for those that IDNA drops.
_LONGEST_NAME = 1024


def as_address(host: str) -> Address | None:
    """The address that a host spells, if it is a literal one. An IPv4-mapped address is IPv4."""
    try:
        # A zone is free text, so `::1%.example` would fit a rule for `*.example`.
        address = ipaddress.ip_address(host.partition("%")[0] if ":" in host else host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def normal_host(host: str) -> str:
    # What is too long to be a name is kept out of the cache, which huge Host headers would fill.
    return _normal_host(host) if len(host) <= _LONGEST_NAME else host.lower()


@lru_cache(maxsize=4096)
def _normal_host(host: str) -> str:
    if not host.isascii():
        # The resolver would convert it, so rules must see it converted.
        with contextlib.suppress(UnicodeError):
            host = host.encode("idna").decode()
    host = host.strip("[]").rstrip(".").lower()
    address = as_address(host)
    return str(address) if address else host


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


def normal_path(path: str) -> str:
    """The path as a lenient server reads it: decoded, with no `.`, `..`, `//`, `\\` or `;parameter`."""
    path = re.sub(r";[^/]*", "", unquote(path).replace("\\", "/"))
    return posixpath.normpath("/" + path.lstrip("/"))


def path_readings(path: str) -> set[str]:
    """The path as a lenient and as a strict server reads it. They differ on `..%2f` and the like."""
    strict = posixpath.normpath("/" + re.sub("(?i)%2e", ".", path).lstrip("/"))
    return {normal_path(path), unquote(strict)}
