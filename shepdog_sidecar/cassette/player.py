"""Finding the recorded answer to a request, or saying how the request differs."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from itertools import takewhile

from shepdog_sidecar.cassette.frames import edited
from shepdog_sidecar.cassette.listing import is_listing
from shepdog_sidecar.cassette.matching import (
    ABSENT,
    Comparison,
    Difference,
    Ignored,
    Steps,
    shown,
    with_holes,
)
from shepdog_sidecar.cassette.tape import Answer, Entry, Mask, Question, Tape
from shepdog_sidecar.policy.masking import MASK, Masker
from shepdog_sidecar.policy.masking.layers import Seeker, escaped, rewritten, search
from shepdog_sidecar.policy.masking.names import Secrecy
from shepdog_sidecar.policy.masking.values import READINGS, Learned
from shepdog_sidecar.record.chain import canonical

# Deeper keys may be the names of a tool's arguments, which the chain must not hold.
_KEYS_NAMED = 3
_EXCERPT = 60
# How many entries after one that fits are tried for a closer fit.
_LOOK_AHEAD = 32


@dataclass(frozen=True)
class Played:
    answer: Answer
    # How many values were masked in it that could not be put back.
    lost: int = 0


@dataclass(frozen=True)
class Mismatch:
    # Holds no text of the request, so it may go in the chain.
    where: str
    # Quotes both sides.
    how: str


class Fresh(Seeker):
    """The ids and times of the recorded run, and those that this run has in their place."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self._old = Learned()

    def update(self, values: dict[str, str]) -> None:
        self.values |= values
        for old in values:
            self._old.add(old)

    def in_text(self, text: str, outside: str) -> Iterator[tuple[int, int, Secrecy]]:
        return ((start, end, Secrecy.NONE) for start, end in self._old.spans(outside))

    def carry(self, text: str) -> str:
        finds = [each for each in search(text, self) if each.plain in self.values] if self.values else []
        return rewritten(text, finds, lambda find: self.values[find.plain])


class Player:
    def __init__(self, tape: Tape, masker: Masker, ignore: Sequence[str] = ()) -> None:
        self._masker = masker
        self._ignored = Ignored(ignore)
        entries = (each for each in tape.entries if not is_listing(each.asked.method, each.asked.path))
        self._unplayed = {index: (entry, with_holes(entry)) for index, entry in enumerate(entries)}
        self._asked = 0
        self._secrets: dict[int, str] = {}
        self._fresh = Fresh()
        # Requests may come in another order, and the same one may come twice.
        self._by_question: defaultdict[bytes, deque[int]] = defaultdict(deque)
        for index, (_, asked) in self._unplayed.items():
            self._by_question[_digest(asked)].append(index)

    def play(self, asked: Question) -> Played | Mismatch:
        self._asked += 1
        waiting = self._by_question.get(_digest(asked), deque())
        while waiting:
            if (index := waiting.popleft()) in self._unplayed:
                return self._give(self._unplayed.pop(index)[0])
        if not self._unplayed:
            return Mismatch(f"Model request {self._asked} is one more than the cassette holds.", "")
        found = self._closest(asked)
        if isinstance(found, Difference):
            where = f"Model request {self._asked} differs from the cassette at {_spell(found.steps)}."
            return Mismatch(where, self._contrast(found))
        index, comparison = found
        self._secrets |= comparison.secrets
        self._fresh.update(comparison.fresh)
        return self._give(self._unplayed.pop(index)[0])

    def _closest(self, asked: Question) -> tuple[int, Comparison] | Difference:
        """The entry that fits with the fewest new values. If none fits, the difference from the next one."""
        secrets = cache(lambda: {each.value for each in self._masker.find(json.dumps(asked.body))})

        def is_secret(value: str) -> bool:
            return value.strip() in secrets() or self._masker.literal(value).strip() == MASK

        fits: list[tuple[int, int, Comparison]] = []
        differences: list[Difference] = []
        for index, (entry, recorded) in self._unplayed.items():
            if fits and (fits[-1][0] == 0 or index > fits[0][1] + _LOOK_AHEAD):
                break
            comparison = Comparison(entry, self._ignored, is_secret, self._fresh.carry)
            if difference := comparison.difference(recorded, asked):
                differences.append(difference)
            else:
                news = sum(self._fresh.values.get(old) != new for old, new in comparison.fresh.items())
                fits.append((news, index, comparison))
        return min(fits)[1:] if fits else differences[0]

    def _give(self, entry: Entry) -> Played:
        lost = 0

        def restore(text: str) -> str:
            nonlocal lost
            parts = self._fresh.carry(text).split(MASK)
            if len(parts) != len(entry.response_masks) + 1:
                lost = len(parts) - 1
                return MASK.join(parts)
            for index, mask in enumerate(entry.response_masks):
                value = self._value(mask) if mask else MASK
                if mask and value and mask.number and value.isdigit():
                    quote = escaped('"', mask.depth)
                    parts[index], parts[index + 1] = (
                        parts[index].removesuffix(quote),
                        parts[index + 1].removeprefix(quote),
                    )
                lost += value is None
                parts[index] += value or MASK
            return "".join(parts)

        return Played(replace(entry.answer, body=edited(entry.answer.body, restore)), lost)

    def _value(self, mask: Mask) -> str | None:
        value = (
            self._masker.held.get(mask.variable or "")
            if mask.secret is None
            else self._secrets.get(mask.secret)
        )
        spell = READINGS.get(mask.spelling)
        return escaped(spell(value), mask.depth) if value and spell else None

    def _contrast(self, difference: Difference) -> str:
        """Both are masked before they are cut, or half of a secret could be shown."""
        sides = difference.was, difference.now
        texts = [
            "nothing" if each is ABSENT else shown(json.dumps(each, ensure_ascii=False)) for each in sides
        ]
        starts = [0, 0]
        if all(isinstance(each, str) for each in sides):
            heads = (
                json.dumps(each[:at], ensure_ascii=False)
                for each, at in zip(sides, difference.at, strict=True)
            )
            starts = [max(0, len(self._masker.text(shown(head))) - 1) for head in heads]
        texts = [*map(self._masker.text, texts)]
        rests = (text[start:] for text, start in zip(texts, starts, strict=True))
        same = sum(takewhile(bool, map(str.__eq__, *rests)))
        starts = [max(0, start + same - _EXCERPT // 2) for start in starts]
        recorded, sent = (
            ("…" if at else "") + text[at : at + _EXCERPT] for text, at in zip(texts, starts, strict=True)
        )
        return f"Recorded: {recorded} Now: {sent}"


def _digest(asked: Question) -> bytes:
    return sha256(canonical(vars(asked)).encode()).digest()


def _spell(steps: Steps) -> str:
    spelled, keys = "", 0
    for step in steps:
        if isinstance(step, int):
            spelled += f"[{step}]"
        elif keys < _KEYS_NAMED and re.fullmatch(r"\w{1,40}", step):
            spelled += f".{step}"
            keys += 1
        else:
            break
    return spelled.lstrip(".") or "body"
