"""Rules and routes: `[METHOD ]host[:port][/path]`, where `*` stands for any run of characters."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import LOCALHOST, LOCALHOST_ADDRESSES, as_address, normal_host, normal_path

_RULE = re.compile(
    r"(?:(?P<method>[A-Za-z]+|\*)\s+)?"
    r"(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.*-]+)"
    r"(?::(?P<port>[0-9]{1,5}|\*))?"
    r"(?P<path>/[^\s?#]*)?"
)


def _glob(pattern: str) -> re.Pattern[str]:
    # fnmatch's translation cannot backtrack without bound, as a plain `.*` for each star could.
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)))


@dataclass(frozen=True)
class Rule:
    text: str
    method: str | None
    host: str
    port: int | None
    path: str | None
    _host: re.Pattern[str]
    _path: re.Pattern[str] | None

    @classmethod
    def parse(cls, text: str) -> "Rule":
        text = text.strip()
        parts = _RULE.fullmatch(f"[{text}]" if ":" in text and as_address(text) else text)
        if not parts:
            raise UsageError(f"{text!r} is not a rule", _remedy(text))
        port = None if parts["port"] in (None, "*") else int(parts["port"])
        if port is not None and not 0 < port < 65536:
            raise UsageError(f"{text!r} has no such port", "Give a port from 1 to 65535.")
        if as_address(parts["host"].strip("[]")) and re.fullmatch(r"/[0-9]{1,3}", parts["path"] or ""):
            raise UsageError(f"{text!r} looks like an address range", "Use a star, as in 10.1.*")
        if parts["host"].startswith("[") and not as_address(parts["host"].strip("[]")):
            raise UsageError(f"{text!r} has no valid address", "Write it as in [::1]:8080")
        try:
            host = normal_host(parts["host"].encode("idna").decode())
        except UnicodeError as error:
            raise UsageError(f"{text!r} has no valid host name", _remedy(text)) from error
        method = None if parts["method"] in (None, "*") else parts["method"].upper()
        path = normal_path(parts["path"]) if parts["path"] else None
        # `/orders/*` takes in `/orders/`, which is `/orders` once normalised.
        paths = [path, path.removesuffix("/*") or "/"] if path else []
        either = re.compile("|".join(_glob(each).pattern for each in paths)) if paths else None
        # `10.*` means addresses. It must not take in 10.evil.example.
        digits_only = r"(?=[0-9.]+\Z)" if re.fullmatch(r"[0-9][0-9.*]*", host) else ""
        hosts = digits_only + _glob(host).pattern
        if host in LOCALHOST_ADDRESSES:
            hosts += f"|{_glob(LOCALHOST).pattern}"
        return cls(text, method, host, port, path, re.compile(hosts), either)

    def names(self, host: str, port: int) -> bool:
        """Whether the rule is about this (normalised) host and port, whatever the request."""
        return self.port in (None, port) and self._host.match(host) is not None

    def names_host(self, host: str) -> bool:
        return self._host.match(host) is not None

    def matches(self, method: str, host: str, port: int, path: str) -> bool:
        """Whether the rule covers this request. The host and the path are already normalised."""
        return self.method in (None, method) and self.names(host, port) and self.names_path(path)

    def names_path(self, path: str) -> bool:
        return self._path is None or self._path.match(path) is not None

    @property
    def is_whole_host(self) -> bool:
        return self.method is None and self.path in (None, "/*")


def any_path(rules: Iterable[Rule]) -> re.Pattern[str]:
    """Matches a path if one of the rules names it."""
    return re.compile("|".join(rule._path.pattern if rule._path else "" for rule in rules))


def _remedy(text: str) -> str:
    if "://" in text:
        return "Leave out the scheme, as in api.example.com/v1/*"
    if "?" in text:
        return "Leave out the query: a rule ends with the path."
    return 'Write [METHOD ]host[:port][/path], as in "GET api.example.com/v1/*".'
