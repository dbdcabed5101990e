"""One spelling for each host and path, so that a rule cannot be dodged by another."""

import contextlib
import ipaddress
import posixpath
import re
from functools import lru_cache
from urllib.parse import unquote

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def as_address(host: str) -> Address | None:
    """The address that a host spells, if it is a literal one. An IPv4-mapped address is IPv4."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(maxsize=4096)
def normal_host(host: str) -> str:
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
