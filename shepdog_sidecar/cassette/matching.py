"""Comparing a request with a recorded one, on what the model reads."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

from shepdog_sidecar.cassette import volatile
from shepdog_sidecar.cassette.tape import Entry, Mask, Question
from shepdog_sidecar.policy.masking import MASK
from shepdog_sidecar.policy.masking.layers import escaped, unescaped
from shepdog_sidecar.policy.masking.names import is_words

Steps = tuple[str | int, ...]
ABSENT: Any = object()

# A mask in a recorded request, with its place among that request's masks. These are private-use characters.
_HOLE = re.compile("\ue000(\\d{1,9})\ue001")
_FIELD_PATH = re.compile(r"[\w*.\[\]-]+")
# A shorter value would turn up in an answer by chance.
_SHORTEST_CARRIED = 5


class Ignored:
    """What `--cassette-ignore` names. Each pattern is tried as a field's path and as a regular expression."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._paths = [
            re.findall(r"[\w*-]+", each.replace("[]", "[*]"))
            for each in patterns
            if _FIELD_PATH.fullmatch(each)
        ]
        self.texts: list[re.Pattern[str]] = []
        for each in patterns:
            try:
                self.texts.append(re.compile(each))
            except re.error:
                # A path such as `*.id`.
                continue

    def has(self, steps: Steps) -> bool:
        """A path may leave out its start."""
        return any(
            0 < len(path) <= len(steps) and all(map(fnmatchcase, map(str, steps[-len(path) :]), path))
            for path in self._paths
        )


@dataclass(frozen=True)
class Difference:
    steps: Steps
    was: Any
    now: Any
    # Of two texts, where in each they part.
    at: tuple[int, int] = (0, 0)


def with_holes(entry: Entry) -> Question:
    """The recorded request, with each `[masked]` numbered."""
    asked = entry.asked
    parts = json.dumps([asked.path, asked.body]).split(MASK)
    if len(parts) == 1:
        return asked
    for index, mask in enumerate(_masks_of(entry, len(parts) - 1)):
        quote = escaped('"', mask.depth) if mask and mask.number and mask.depth else ""
        if quote and parts[index].endswith(quote) and parts[index + 1].startswith(quote):
            parts[index], parts[index + 1] = parts[index][: -len(quote)], parts[index + 1][len(quote) :]
    holes = (f"\ue000{index}\ue001" for index in count())
    try:
        path, body = json.loads(parts[0] + "".join(next(holes) + part for part in parts[1:]))
    except ValueError:
        return asked
    return Question(asked.method, asked.host, path, body)


def _masks_of(entry: Entry, holes: int) -> tuple[Mask | None, ...]:
    return entry.request_masks if len(entry.request_masks) == holes else ()


def shown(was: str) -> str:
    return _HOLE.sub(MASK, was)


@dataclass
class Comparison:
    """One request against one entry. It gathers what stands where the recording had something else."""

    entry: Entry
    ignored: Ignored
    # Whether a value is one that we would mask.
    is_secret: Callable[[str], bool]
    # Puts into a recorded text the fresh values that earlier requests showed.
    carry: Callable[[str], str]
    secrets: dict[int, str] = field(default_factory=dict)
    fresh: dict[str, str] = field(default_factory=dict)

    def difference(self, was: Question, now: Question) -> Difference | None:
        for name in ("method", "host"):
            if getattr(was, name) != getattr(now, name):
                return Difference((name,), getattr(was, name), getattr(now, name))
        return self._texts(was.path, now.path, ("path",)) or self._values(was.body, now.body, ())

    def _values(self, was: Any, now: Any, steps: Steps) -> Difference | None:
        if was == now and type(was) is type(now):
            return None
        if steps and (self.ignored.has(steps) or volatile.is_unread(str(steps[-1]), len(steps) == 1)):
            self._pair_all(was, now)
            return None
        if isinstance(was, list) and isinstance(now, list):
            return self._members(dict(enumerate(was)), dict(enumerate(now)), steps)
        if isinstance(was, dict) and isinstance(now, dict):
            return self._members(self._rekeyed(was, now), now, steps)
        if isinstance(was, str) and isinstance(now, str):
            if volatile.is_call_id(steps):
                self._pair(was, now)
                return self._texts(was, now, steps) if _HOLE.search(was) else None
            return self._texts(was, now, steps)
        is_number = type(now) in (int, float)
        if is_number and (type(was) in (int, float) or (isinstance(was, str) and _HOLE.fullmatch(was))):
            return (
                None
                if was == now or not self._texts(str(was), str(now), steps)
                else Difference(steps, was, now)
            )
        return Difference(steps, was, now)

    def _members(self, was: dict[Any, Any], now: dict[Any, Any], steps: Steps) -> Difference | None:
        for key in {**now, **was}:
            if found := self._values(was.get(key, ABSENT), now.get(key, ABSENT), (*steps, key)):
                return found
        return None

    def _rekeyed(self, was: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
        """A key too may be masked, or be an id."""
        pairs = zip(
            (key for key in was if key not in now), (key for key in now if key not in was), strict=False
        )
        renamed = {old: new for old, new in pairs if not self._walk(old, new)}
        return {renamed.get(key, key): value for key, value in was.items()}

    def _texts(self, was: str, now: str, steps: Steps) -> Difference | None:
        for pattern in self.ignored.texts:
            old, new = ([found[0] for found in pattern.finditer(text)] for text in (was, now))
            for pair in zip(old, new, strict=True) if len(old) == len(new) else ():
                self._pair(*pair)
            was, now = pattern.sub("", was), pattern.sub("", now)
        parted = self._walk(was, now)
        if not parted or ((carried := self.carry(was)) != was and not self._walk(carried, now)):
            return None
        return Difference(steps, was, now, parted)

    def _walk(self, was: str, now: str) -> tuple[int, int] | None:
        """Where the two part, if they do."""
        holes = [*_HOLE.finditer(was), None]
        start = at = 0
        for index, hole in enumerate(holes):
            end = hole.start() if hole else len(was)
            start, at = self._run(was, start, end, now, at)
            if start < end or hole is None:
                break
            following = holes[index + 1]
            until = self._hole_end(
                was[hole.end() : following.start() if following else None], not following, now, at
            )
            value = now[at:until]
            if not value or (re.search(r"\s", value) and not self.is_secret(value)):
                return start, at
            self._filled(int(hole[1]), value)
            start, at = hole.end(), until
        return None if (start, at) == (len(was), len(now)) else (start, at)

    @staticmethod
    def _hole_end(after: str, is_last: bool, now: str, at: int) -> int:
        changing = volatile.ANY.search(after)
        if is_last and not changing and now.endswith(after):
            return len(now) - len(after)
        # Past a few words, a difference is better shown where it is.
        fixed = after[: changing.start() if changing else None][:16]
        return (
            until
            if (until := now.find(fixed, at + 1)) >= 0
            else at + len(re.split(r"[\s\"']", now[at:], maxsplit=1)[0])
        )

    def _run(self, was: str, start: int, end: int, now: str, at: int) -> tuple[int, int]:
        """Go through `was[start:end]`, which has no hole, as far as it matches."""
        if now.startswith(was[start:end], at):
            return end, at + end - start
        for found in volatile.ANY.finditer(was, start, end):
            if not now.startswith(was[start : found.start()], at):
                return start, at
            start, at = found.start(), at + found.start() - start
            if new := volatile.fresh(found, now, at):
                if new[1].is_carried:
                    self._pair(found[0], new[0])
                start, at = found.end(), at + len(new[0])
        return (end, at + end - start) if now.startswith(was[start:end], at) else (start, at)

    def _filled(self, index: int, value: str) -> None:
        masks = self.entry.request_masks
        if index < len(masks) and (mask := masks[index]) and mask.secret is not None:
            self.secrets[mask.secret] = unescaped(value, mask.depth - 1)

    def _pair(self, was: str, now: str) -> None:
        if was != now and len(was) >= _SHORTEST_CARRIED and (was.isdigit() or not is_words(was)):
            self.fresh[was] = now

    def _pair_all(self, was: Any, now: Any) -> None:
        if isinstance(was, dict) and isinstance(now, dict):
            for key in was.keys() & now.keys():
                self._pair_all(was[key], now[key])
        # Walking it finds the secrets and the ids inside it.
        elif isinstance(was, str) and isinstance(now, str) and self._walk(was, now):
            self._pair(was, now)
