"""Keyless agents: the agent holds a placeholder, and the real value is put in on the way out."""

import base64
import binascii
import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote_from_bytes

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.masking import MIN_MASKED_LENGTH
from shepdog_sidecar.policy.names import path_readings
from shepdog_sidecar.policy.rules import Rule

Headers = tuple[tuple[bytes, bytes], ...]

# Clients of these keys check or read the start, which is public.
_CHECKED_START = re.compile(r"xox[abeprs]-|xapp-|[rs]k_(?:live|test)_|sk-ant-oat\d\d-|hf_|")
_LONGEST_START = 32
_MAX_HINTED_STATUS = 404


def placeholder(name: str, value: str = "") -> str:
    """What the agent holds in place of `value`."""
    start = _CHECKED_START.match(value.strip())
    # The ending keeps KEY's placeholder from being the start of KEY_2's.
    return f"{start[0] if start else ''}shepdog-{name}-placeholder"


def parse_secret(text: str) -> tuple[str, Rule]:
    name, _, host = text.partition("=")
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and re.search(r"[.:]|^localhost", host):
        with contextlib.suppress(UsageError):
            return name, Rule.parse(host)
    # The text is not quoted back: a user may have typed the value in place of the host.
    raise UsageError(
        "--secret takes NAME=HOST, and reads the value from the variable NAME",
        "Write it as in --secret OPENAI_API_KEY=api.openai.com",
    )


@dataclass(frozen=True)
class Secret:
    name: str
    rule: Rule
    value: bytes = field(repr=False)

    def is_for(self, target: Target) -> bool:
        return self.rule.names(target.host, target.port) and all(
            self.rule.matches(target.method or "", target.host, target.port, path)
            for path in path_readings(target.path or "/")
        )


def read_secrets(options: Sequence[str], environment: Mapping[str, str], prefix: str = "") -> list[Secret]:
    secrets = []
    for name, rule in map(parse_secret, options):
        value = environment.get(prefix + name, "").strip()
        if not value:
            raise UsageError(f"--secret {name} has no value", f"Export {name}, or set it in an --env-file.")
        if len(value) < MIN_MASKED_LENGTH or not value.isprintable():
            raise UsageError(
                f"The value of {name} is under {MIN_MASKED_LENGTH} characters, or is not one printable line",
                "Check the variable.",
            )
        secrets.append(Secret(name, rule, value.encode()))
    return secrets


def _filled(text: bytes, mark: bytes, value: bytes, respelled: bytes = b"") -> bytes:
    """A start of the value that stands before the mark, as in `xoxb-MARK`, is part of the placeholder."""
    if mark not in text:
        return text
    *befores, last = text.split(mark)
    starts = [form[:length] for length in range(_LONGEST_START, 1, -1) for form in (value, respelled) if form]
    return b"".join(_without_start(before, starts) + value for before in befores) + last


def _without_start(before: bytes, starts: list[bytes]) -> bytes:
    return before.removesuffix(next(filter(before.endswith, starts), b""))


class Unfilled:
    """Watches a request for a placeholder that leaves as it is, to explain the refusal that follows."""

    def __init__(self, secrets: Sequence[Secret], target: Target, is_tls: bool) -> None:
        self._marks = {placeholder(secret.name).encode(): secret.name for secret in secrets}
        self._meant_here = {secret.name for secret in secrets if secret.is_for(target)}
        self._is_tls = is_tls
        self._overlap = max(map(len, self._marks), default=1) - 1
        self._tail = b""
        self._name = ""

    def head(self, path: bytes, headers: Headers) -> None:
        """As it leaves, after any injection."""
        self.data(b"\n".join((path, *(value for _, value in headers), b"")))

    def data(self, chunk: bytes) -> None:
        if self._marks and not self._name:
            data = self._tail + chunk
            self._name = next((name for mark, name in self._marks.items() if mark in data), "")
            self._tail = data[-self._overlap :]

    def notice(self, status: int) -> str:
        if not (self._name and 400 <= status <= _MAX_HINTED_STATUS):
            return ""
        if self._name not in self._meant_here:
            why = "--secret does not name that address. Add a --secret for it if it should have the key"
        elif not self._is_tls:
            why = "the key is never sent over plain HTTP. Use HTTPS, or give the agent the key with -e"
        else:
            why = "the key is never put into a body. Send it in a header, or give the agent the key with -e"
        return f"A request that got {status} held the placeholder of {self._name}: {why}."


class Scrubber:
    """Keeps the values that were sent out of what comes back."""

    def __init__(self, sent: Iterable[bytes] = ()) -> None:
        self._sent = set(sent)
        self._held = b""

    def scrub(self, data: bytes) -> bytes:
        """Star out an echoed value. The length is kept, so framing stays true."""
        for form in sorted(self._sent, key=len, reverse=True):
            data = data.replace(form, b"*" * len(form))
        return data

    def scrub_stream(self, chunk: bytes) -> bytes:
        """As `scrub`, holding back an ending that could be the start of a value."""
        data = self.scrub(self._held + chunk)
        cut = len(data)
        for form in self._sent:
            start = data.find(form[:1], max(0, len(data) - len(form)))
            while start >= 0 and not form.startswith(data[start:]):
                start = data.find(form[:1], start + 1)
            if start >= 0:
                cut = min(cut, start)
        self._held = data[cut:]
        return data[:cut]

    def rest(self) -> bytes:
        return self._held


class Injection(Scrubber):
    """A request's target and headers with the real values in, and a scrubber for what comes back."""

    def __init__(self, secrets: Sequence[Secret], path: bytes, headers: Headers) -> None:
        super().__init__()
        self.names: list[str] = []
        self.path = path
        self.headers = headers
        for secret in secrets:
            before = self.path, self.headers
            self._put_in(placeholder(secret.name).encode(), secret.value)
            if (self.path, self.headers) != before:
                self.names.append(secret.name)

    def _put_in(self, mark: bytes, value: bytes) -> None:
        quoted = quote_from_bytes(value, "").encode()
        escaped = json.dumps(value.decode())[1:-1].encode()
        in_path = quote_from_bytes(value, ":@=+").encode()
        self._sent |= {value, quoted, in_path, escaped, escaped.replace(b"/", b"\\/")}
        path, question, query = self.path.partition(b"?")
        self.path = _filled(path, mark, in_path, quoted) + question + _filled(query, mark, quoted, in_path)
        self.headers = tuple((name, self._in_header(text, mark, value)) for name, text in self.headers)

    def _in_header(self, text: bytes, mark: bytes, value: bytes) -> bytes:
        if text[:6].lower() != b"basic ":
            return _filled(text, mark, value)
        try:
            credentials = base64.b64decode(text[6:])
        except binascii.Error:
            credentials = b""
        if mark not in credentials:
            return _filled(text, mark, value)
        encoded = base64.b64encode(_filled(credentials, mark, value))
        self._sent.add(encoded)
        return text[:6] + encoded
