"""Keeping secrets out of all that is stored."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[masked]"
# A shorter value, such as `true` or `4096`, would mask ordinary words and numbers.
MIN_MASKED_LENGTH = 6

_SECRET_NAME = re.compile(
    r"(?i)(KEYS?|TOKEN|(?<![a-z])(PASS|PAT|AUTH|DSN))(?![a-z])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|_PWD"
    r"|AUTHORIZATION|WEBHOOK"
)
_KEY_SHAPE = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))(?:"
    r"(?:sk|xai|pplx|glpat|xox[abeprs]|xapp)-[\w-]{16,}"
    r"|(?:[sr]k_live|[sr]k_test|whsec|gh[opsur]|github_pat|gsk|hf|npm|r8)_\w{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|(?:bot)?[0-9]{8,10}(?::|%3A)AA[\w-]{30,}"
    r"|T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/\w{20,}"
    r")"
    # A JWT. Its header is taken only from a word's start, or each `-eyJ` would scan the word again.
    r"|(?:(?<![\w-])eyJ[\w-]{8,}+\.|(?<=\.))eyJ[\w-]{8,}+\.[\w-]*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr/])*+"
    r'|(?<=://)[^\s/:@"\\<>]{0,128}:[^\s/@"\\<>]{1,256}(?=@)',
    re.ASCII,
)


def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _KEY_SHAPE.search(value))


def spellings(value: str) -> set[str]:
    """The forms in which a value commonly turns up in a URL, a host name, a header or JSON."""
    raw = value.encode(errors="surrogateescape")
    encoded = base64.b64encode(raw).decode().rstrip("=")
    return {
        value,
        value.lower(),
        quote(raw),
        quote(raw, ""),
        re.sub(r"%..", lambda escape: escape[0].lower(), quote(raw, "")),
        quote_plus(raw),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        encoded,
    }


class Masker:
    def __init__(self, values: Iterable[str] = (), held: Mapping[str, str] | None = None) -> None:
        """`held` are the agent's own variables, by name."""
        self.held = dict(held or {})
        self._spared: set[str] = set()
        values = [*values, *self.held.values()]
        known = {form for value in values if len(value) >= MIN_MASKED_LENGTH for form in spellings(value)}
        self._known = sorted(known, key=len, reverse=True)

    def spare(self, value: Any) -> None:
        """The strings in a JSON value are made up, so no field's name makes them secret."""
        if isinstance(value, str):
            self._spared.add(value)
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.spare(item)

    def text(self, text: str) -> str:
        return self.literal(text)

    def literal(self, text: str) -> str:
        """Mask known values and well-known shapes only."""
        for form in self._known:
            text = text.replace(form, MASK)
        return _KEY_SHAPE.sub(MASK, text)

    def deep(self, value: Any) -> Any:
        """Mask each string in a JSON value."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.deep(item) for item in value]
        if isinstance(value, dict):
            return {self.text(str(key)): self.deep(item) for key, item in value.items()}
        return value
