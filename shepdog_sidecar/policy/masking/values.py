"""Secrets that are known without a name beside them: by their value, or by their shape."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus, unquote_plus

from shepdog_sidecar.policy.masking.names import is_stand_in, is_words

Span = tuple[int, int]

# A shorter value, such as `true` or `4096`, would mask ordinary words and numbers.
MIN_MASKED_LENGTH = 6
# A password such as `postgres` is masked where it stands alone, and not in `postgres_stats`.
_LONGEST_WORD = 12
_MAX_LEARNED = 100_000
_MAX_LEARNED_LENGTH = 8192
_MAX_PLACES = 16

_KEY_SHAPE = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nrt]))(?:"
    r"(?:sk|xai|pplx|glpat|xox[abeprs]|xapp)-(?P<dashed>[\w-]{16,})"
    r"|(?:[sr]k_live|[sr]k_test|whsec|gh[opsur]|github_pat|gsk|hf|npm|r8)_(?P<joined>\w{16,})"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|(?:bot)?[0-9]{8,10}(?::|%3A)AA[\w-]{30,}"
    r"|T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/\w{20,}"
    r")"
    r"|(?<=/api/webhooks/)\d{17,20}/[\w-]{60,}"
    # A JWT. Its header is taken only from a word's start, or each `-eyJ` would scan the word again.
    r"|(?:(?<![\w-])eyJ[\w-]{8,}+\.|(?<=\.))eyJ[\w-]{8,}+\.[\w-]*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\+[nr])*+(?:[A-Za-z0-9+/=]|\\+/)++)*+"
    r'|(?<=://)[^\s/:@"\\<>\0]{0,128}:(?P<password>[^\s/@"\\<>\0]{1,256})(?=@)',
    re.ASCII,
)
_RUN = re.compile(r"[A-Za-z0-9]{3,}")


def _raw(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return value.encode(errors="replace")


# How a value turns up in a URL, a host name, a header or JSON. Cassettes hold these names.
SPELLINGS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "lower": str.lower,
    "path": lambda value: quote(_raw(value)),
    "url": lambda value: quote(_raw(value), ""),
    "url_lower": lambda value: re.sub(r"%..", lambda escape: escape[0].lower(), quote(_raw(value), "")),
    "form": lambda value: quote_plus(_raw(value)),
    "json": lambda value: json.dumps(value)[1:-1],
    "json_utf8": lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    "repr": lambda value: repr(value)[1:-1],
    "base64": lambda value: base64.b64encode(_raw(value)).decode().rstrip("="),
}
# How a model may give back part of a URL that it was sent.
READINGS: dict[str, Callable[[str], str]] = SPELLINGS | {
    "decoded": unquote_plus,
    "password": lambda login: unquote_plus(login.partition(":")[2]),
}


def shapes(text: str) -> Iterator[Span]:
    for found in _KEY_SHAPE.finditer(text):
        tail = found["dashed"] or found["joined"] or ""
        # `sk-refactor-billing-module` is a branch, and `hf_hub_download_file` a function.
        is_name = ("-" in tail or "_" in tail) and is_words(tail)
        if not (is_name or is_stand_in(found["password"] or found[0])):
            yield found.span()


def _inside_base64(value: str) -> Iterator[str]:
    """What base64 makes of it in the middle of a longer text, at each of the three offsets."""
    raw = _raw(value)
    for skipped in range(3):
        groups = (len(raw) - skipped) // 3
        yield base64.b64encode(raw[skipped : skipped + 3 * groups]).decode()


class Known:
    """Values that were given to us, in each of their spellings."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {each for each in values if len(each) >= MIN_MASKED_LENGTH and not is_stand_in(each)}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = {spell(value) for value in self._values for spell in SPELLINGS.values()}
        forms |= {form for each in self._values if len(each) > _LONGEST_WORD for form in _inside_base64(each)}
        longest_first = sorted(
            (each for each in forms if len(each) >= MIN_MASKED_LENGTH), key=len, reverse=True
        )
        return re.compile("|".join(map(self._expression, longest_first)))

    @staticmethod
    def _expression(form: str) -> str:
        exact = re.escape(form)
        if form.isdigit():
            return rf"{exact}(?<!\w{exact})(?<!\d\.{exact})(?!\w|\.\d)"
        if len(form) <= _LONGEST_WORD and is_words(form):
            return rf"{exact}(?:(?<!\w{exact})|(?<=\\[nrt]{exact}))(?!\w)"
        return exact

    def spans(self, text: str) -> Iterator[Span]:
        return (found.span() for found in self._pattern.finditer(text)) if self._values else iter(())


class Learned:
    """Values that were met under a secret's name. There may be many, so each is looked up by a word of it."""

    def __init__(self) -> None:
        self.values: set[str] = set()
        # By a value's longest run of letters and digits: where in the value it is, and the value's length.
        self._places: dict[str, set[tuple[int, int]]] = {}

    def add(self, value: str) -> None:
        if len(self.values) >= _MAX_LEARNED or len(value) > _MAX_LEARNED_LENGTH:
            return
        if run := max(_RUN.finditer(value), key=lambda found: len(found[0]), default=None):
            places = self._places.setdefault(run[0], set())
            if len(places) < _MAX_PLACES:
                places.add((run.start(), len(value)))
            self.values.add(value)

    def spans(self, text: str) -> Iterator[Span]:
        if not self._places or self._places.keys().isdisjoint(_RUN.findall(text)):
            return
        for run in _RUN.finditer(text):
            for offset, length in self._places.get(run[0], ()):
                start = run.start() - offset
                if start >= 0 and text[start : start + length] in self.values:
                    yield start, start + length
