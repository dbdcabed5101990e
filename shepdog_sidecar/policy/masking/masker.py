"""The one step that every stored or shown text passes through."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from shepdog_sidecar.policy.masking.fields import fields, has_names
from shepdog_sidecar.policy.masking.layers import MASK, Find, Seeker, masked, search
from shepdog_sidecar.policy.masking.names import SCHEME, Secrecy, hides, is_credential, secrecy
from shepdog_sidecar.policy.masking.strings import String
from shepdog_sidecar.policy.masking.values import Known, Learned, shapes

_SECRET_VARIABLE = re.compile(
    r"(?i)(KEYS?|TOKEN|(?<![a-z])(PASS|PAT|AUTH|DSN))(?![a-z])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|_PWD"
    r"|AUTHORIZATION|WEBHOOK"
)
_ONE_NAME = re.compile(r"[\w.-]{1,64}")
_FLAG = re.compile(r"--?[\w-]+")


def looks_secret(name: str, value: str) -> bool:
    """Of a variable. Taking a harmless one for a secret costs little, so this errs that way."""
    return bool(_SECRET_VARIABLE.search(name) or any(shapes(value)))


class _ByValue(Seeker):
    shortest = 5

    def __init__(self, known: Known, learned: Learned) -> None:
        self._known, self._learned = known, learned

    def in_text(self, text: str, outside: str) -> Iterator[tuple[int, int, Secrecy]]:
        for spans in (self._known.spans(outside), self._learned.spans(outside), shapes(outside)):
            for start, end in spans:
                yield start, end, Secrecy.NONE
        if outside != text:
            # A value may have quotes of its own, as a variable that holds JSON does.
            for start, end in self._known.spans(text):
                if outside[start] != "\0" and "\0" in outside[start:end]:
                    yield start, end, Secrecy.NONE


class _ByValueOrName(_ByValue):
    def __init__(self, known: Known, learned: Learned, spared: set[str]) -> None:
        super().__init__(known, learned)
        self._spared = spared

    def in_text(self, text: str, outside: str) -> Iterator[tuple[int, int, Secrecy]]:
        yield from super().in_text(text, outside)
        yield from (each for each in fields(text, outside) if text[each[0] : each[1]] not in self._spared)

    def may_be_in(self, text: str) -> bool:
        return has_names(text) or any(super().in_text(text, text))

    def in_field(self, string: String, value: str) -> tuple[int, Secrecy] | None:
        level = string.level
        beside = secrecy(string.after) if _ONE_NAME.fullmatch(string.after) else Secrecy.NONE
        if not (level or beside):
            return None
        scheme = SCHEME.match(value)
        start = scheme.end() if scheme else 0
        if is_credential(value[start:]) or (string.after.startswith("--") and not value.startswith("-")):
            level = max(level, beside)
        return (start, level) if hides(level, value[start:]) and value[start:] not in self._spared else None


class Masker:
    def __init__(self, values: Iterable[str] = (), held: Mapping[str, str] | None = None) -> None:
        """`held` are the agent's own variables, by name."""
        self.held = dict(held or {})
        self._given = [*values]
        self._spared: set[str] = set()
        known, self._learned = Known([*self._given, *self.held.values()]), Learned()
        self._by_value = _ByValue(known, self._learned)
        self._by_name = _ByValueOrName(known, self._learned, self._spared)

    def apart(self) -> "Masker":
        """One that knows the same values, and learns for itself."""
        return Masker(self._given, self.held)

    def spare(self, value: Any) -> None:
        """The strings in a JSON value are made up, so no field's name makes them secret."""
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.spare(item)
        else:
            self._spared.add(str(value))

    @property
    def learned(self) -> int:
        return len(self._learned.values)

    def learn(self, value: str) -> None:
        """From now on, mask it wherever it stands."""
        self._learned.add(value)

    def find(self, text: str, by_name: bool = True) -> list[Find]:
        return search(text, self._by_name if by_name else self._by_value)

    def text(self, text: str, learns: bool = False) -> str:
        """With `learns`, a credential that its name gave away is known from then on."""
        finds = self.find(text)
        for find in finds if learns else ():
            if find.level > Secrecy.IF_RANDOM and is_credential(find.plain):
                self.learn(find.plain)
        return masked(text, finds)

    def words(self, words: Sequence[str]) -> list[str]:
        """A command line. Hiding a harmless value there costs little, so this errs that way."""
        found = []
        for before, word in pairwise(["", *words]):
            name, equals, _ = word.partition("=")
            if equals and _ONE_NAME.fullmatch(name) and looks_secret(name, ""):
                word = f"{name}={MASK}"
            elif _FLAG.fullmatch(before) and looks_secret(before, "") and not word.startswith("-"):
                word = MASK
            elif before in ("-u", "--user") and (login := re.fullmatch(r"([\w.@-]+:)(?!\d+$).+", word)):
                word = login[1] + MASK
            found.append(self.text(word))
        return found

    def options(self, words: Sequence[str]) -> list[str]:
        """Our own options, where `--secret KEY=HOST` holds no secret."""
        return [word if before == "--secret" else self.text(word) for before, word in pairwise(["", *words])]

    def literal(self, text: str) -> str:
        """Mask known values and well-known shapes only."""
        return masked(text, self.find(text, by_name=False))

    def deep(self, value: Any) -> Any:
        """`literal`, on each string in a JSON value."""
        if isinstance(value, str):
            return self.literal(value)
        if isinstance(value, list | tuple):
            return [self.deep(item) for item in value]
        if isinstance(value, dict):
            return {self.literal(str(key)): self.deep(item) for key, item in value.items()}
        return value
