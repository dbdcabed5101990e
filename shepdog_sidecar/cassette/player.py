"""Finding the recorded answer to a request, or saying how the request differs."""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from shepdog_sidecar.cassette.tape import Answer, Question, Tape
from shepdog_sidecar.record.chain import canonical

# Deeper keys may be the names of a tool's arguments, which the chain must not hold.
_KEYS_NAMED = 3
_EXCERPT = 60
_ABSENT = object()


@dataclass(frozen=True)
class Mismatch:
    # Holds no text of the request, so it may go in the chain.
    where: str
    # Quotes both sides.
    how: str


class Player:
    def __init__(self, tape: Tape) -> None:
        self._unplayed = dict(enumerate(tape.entries))
        self._asked = 0
        # Requests may come in another order, and the same one may come twice.
        self._by_question: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, (asked, _) in self._unplayed.items():
            self._by_question[canonical(asked)].append(index)

    def play(self, asked: Question) -> Answer | Mismatch:
        self._asked += 1
        if waiting := self._by_question.get(canonical(asked)):
            return self._unplayed.pop(waiting.popleft())[1]
        if not self._unplayed:
            return Mismatch(f"Model request {self._asked} is one more than the cassette holds.", "")
        expected, _ = next(iter(self._unplayed.values()))
        steps, was, now = _first_difference(expected, asked)
        return Mismatch(
            f"Model request {self._asked} differs from the cassette at {_spell(steps)}.", _contrast(was, now)
        )


def _first_difference(was: Any, now: Any) -> tuple[list[str | int], Any, Any]:
    steps: list[str | int] = []
    while True:
        if isinstance(was, list) and isinstance(now, list):
            was, now = dict(enumerate(was)), dict(enumerate(now))
        elif not (isinstance(was, dict) and isinstance(now, dict)):
            return steps, was, now
        step = next((key for key in {**now, **was} if _text(was, key) != _text(now, key)), None)
        if step is None:
            return steps, was, now
        steps.append(step)
        was, now = was.get(step, _ABSENT), now.get(step, _ABSENT)


def _text(container: dict[Any, Any], key: Any) -> str | None:
    return canonical(container[key]) if key in container else None


def _spell(steps: list[str | int]) -> str:
    spelled, keys = "", 0
    for step in steps[1:] if steps[:1] == ["body"] and len(steps) > 1 else steps:
        if isinstance(step, int):
            spelled += f"[{step}]"
        elif keys < _KEYS_NAMED and re.fullmatch(r"\w{1,40}", step):
            spelled += f".{step}"
            keys += 1
        else:
            break
    return spelled.lstrip(".") or "body"


def _contrast(was: Any, now: Any) -> str:
    texts = ["nothing" if value is _ABSENT else json.dumps(value) for value in (was, now)]
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, *texts)))
    start = max(0, same - _EXCERPT // 2)
    recorded, sent = (("…" if start else "") + text[start : start + _EXCERPT] for text in texts)
    return f"Recorded: {recorded} Now: {sent}"
