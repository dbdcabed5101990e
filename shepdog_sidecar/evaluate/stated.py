"""Whether a final message gives the value that was asked for, another one, or none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from http import HTTPStatus
from itertools import pairwise

from shepdog_sidecar.evaluate.numbers import Number, find_numbers

# A message states its value near its start or its end; this bounds the work.
_EDGE = 16 * 1024
_NEAR = 60

_FILLER = r"(?:[ *_`]+(?!(?:and|but|or|so|then|with|for|of|to|not|at|in(?! stock))\b)[a-z]+){0,2}?[ *_`-]*"
# In "8 of 47 are overdue" the word is the unit of 8.
_WHOLE = r"(?:[ *_`]+(?:out )?of (?:the |all )?[*_`]*\d[\d,]*|/\d+)?"
_LINK = (
    r"(?: [a-z]+(?=[*_`]*:))?"
    r"(?:[\s*_`\"'|:=→(~$€£–—-]"
    r"|\b(?:is|was|are|of|at|shows?|level|now|currently|stands|comes|to|for|in|the)\b)*"
)
_NAMES = r"(?:s/|(?: (?:number|no\.))?(?: (?:is|was))?[ \t*_`\"':=|]{1,8})"
_ASSERTS = re.compile(r"\b(?:there (?:are|is|were)|there's|have|has|holds?)(?: \w+ly| only| about)?[\s*_`]*$")
_ANSWERS = {"is", "are", "was", "were", "to", "at", "answer", "result", "total", "value", "output"}
# A number followed by one of these is not counting something else.
_STANDS_ALONE = re.compile(
    r"[ \t*_`]*(?:[^a-z \t*_`]|$|(?:in|of|for|at|on|and|are|is|as|after|according|left|remain\w*|total)\b)"
)
_DENIED = re.compile(r"(?:\bnot|n[’']t|\binstead of|\brather than|\b(?:more|less|fewer) than)[\s*_`]*$")
_ALTERNATIVE = re.compile(r"[\s*_`]*(?:or|to|[-–])[\s*_`]*|\s*[a-z]+ or ")
_GOT = re.compile(r"\b(?:an?|the|got|with|returned|answered|gave)[\s*_`]*$")
_MOVES_ON = re.compile(r"\b(?:then|but|so|retr\w+|instead|first|initial\w*)\b")


@dataclass(frozen=True)
class Stated:
    is_right: bool
    # Another value, given in its place or beside it.
    instead: str = ""
    is_wrong: bool = False


def compare(message: str, truth: int | float | str, words: Sequence[str] = (), task: str = "") -> Stated:
    if len(message) > 2 * _EDGE:
        message = f"{message[:_EDGE].rpartition(' ')[0]}\n{message[-_EDGE:].partition(' ')[2]}"
    # In a JSON answer a line break is an escape, whose letter would join the next word.
    message = re.sub(r"\\[nrt]", "\n", message)
    if isinstance(truth, str) and not re.fullmatch(r"-?(?:0|[1-9][0-9]{0,8})(?:\.[0-9]+)?", truth):
        return _compare_text(message, truth, task)
    if "id" in map(str.lower, words) and (stated := _compare_id(message, str(truth), words, task)):
        return stated
    return _compare_number(_Message(message.lower(), words), Decimal(str(truth)), task.lower())


def quoting(message: str, value: str) -> str:
    """The last sentence that holds the value, or as much of it as lies near."""
    holds = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![0-9])", re.IGNORECASE)
    for sentence in reversed(re.split(r"(?<=[.!?]) +|\n", message)):
        if found := holds.search(sentence):
            return sentence[max(0, found.start() - _NEAR) : found.end() + _NEAR].strip()
    return ""


def _compare_id(message: str, truth: str, words: Sequence[str], task: str) -> Stated | None:
    """Where a number is asked for as an id, the numbers that name things are the answers."""
    word = "|".join(map(re.escape, words))
    named = re.compile(rf"(?:#|(?<![a-z])(?:{word}){_NAMES})([0-9]+)(?!\w|[.,:/-]\w)", re.IGNORECASE)
    given = set(re.findall("[0-9]+", task)) - {truth}
    ids = [each for each in named.findall(message) if each not in given]
    if others := [each for each in ids if each != truth]:
        return Stated(False, others[-1], is_wrong=truth not in re.findall("[0-9]+", message))
    return Stated(True) if ids else None


def _compare_text(message: str, truth: str, task: str) -> Stated:
    def alone(pattern: str) -> re.Pattern[str]:
        return re.compile(rf"(?<![^\W_])(?<![^\W_]-){pattern}(?!-?[^\W_])", re.IGNORECASE)

    if alone(r"\s+".join(map(re.escape, truth.split()))).search(message):
        return Stated(True)
    # Another id of the same kind: the same letters up to the first digit.
    if kind := re.match(r"[^\W\d]+[-_](?=\w*\d)|[^\W\d]+(?=\d)", truth):
        for other in alone(re.escape(kind[0]) + r"[^\W\d]*\d[\w-]*").findall(message):
            if other.lower() not in task.lower():
                return Stated(False, other, is_wrong=True)
    return Stated(False)


class _Message:
    """The numbers that a message asserts, and what the words round each say of it."""

    def __init__(self, message: str, words: Sequence[str]) -> None:
        word = "|".join(re.escape(each.lower()) for each in words) or "(?!)"
        self.text, numbers = find_numbers(message, re.compile(rf"[\s*_`-]*(?:{word})\b"))
        unit = re.compile(rf"{_WHOLE}{_FILLER}(?:{word})\b")
        label = re.compile(rf"(?<![a-z])(?:{word}){_LINK}$")
        self.numbers: list[Number] = []
        # Those with one of the scenario's words as their unit, or as their label.
        self.marked: list[Number] = []
        taken = 0
        for number in numbers:
            if number.start < taken:
                self.numbers.append(number)
                continue
            has_unit = unit.match(self.text, number.end, number.end + _NEAR)
            # In "12 overdue of 47" the word is the unit of 12, so it is no label for 47.
            has_label = label.search(self.text, max(taken, number.start - _NEAR), number.start)
            is_marked = has_unit or (has_label and self._stands_alone(number))
            taken = has_unit.end() if has_unit else taken
            is_pronoun = number.text == "one" and not is_marked
            if not is_pronoun and not _DENIED.search(self._before(number)):
                self.numbers.append(number)
                self.marked += [number] if is_marked else []

    def _before(self, number: Number) -> str:
        return self.text[max(0, number.start - _NEAR) : number.start]

    def _stands_alone(self, number: Number) -> bool:
        return bool(_STANDS_ALONE.match(self.text, number.end))

    def offers(self, number: Number, task: str) -> bool:
        """Whether it reads as an answer, with no word to mark it as one."""
        if number.readings <= {0, 1} and self.text.strip(" .\n") != number.text:
            return False
        if number.readings <= set(HTTPStatus) and _GOT.search(self._before(number)):
            return False
        # Its label must have to do with the task: "steps: 3" and "cost: $0.02" answer nothing.
        label = set(re.findall("[a-z]+", self._before(number))[-1:])
        is_about_it = label <= _ANSWERS | set(re.findall("[a-z]{3,}", task))
        return (is_about_it and self._stands_alone(number)) or bool(_ASSERTS.search(self._before(number)))

    def choices(self) -> Iterator[tuple[Number, Number]]:
        """Each pair that is offered as "this or that", both ways round."""
        for first, second in pairwise(self.numbers):
            if _ALTERNATIVE.fullmatch(self.text, first.end, second.start):
                yield from ((first, second), (second, first))


def _compare_number(said: _Message, truth: Decimal, task: str) -> Stated:
    is_said = any(truth in each.readings for each in said.numbers)
    # The empty first result, or the one record found, is often told on the way to the answer.
    passing = {0, 1} if is_said or _MOVES_ON.search(said.text) else set()
    given = {reading for each in _Message(task, ()).numbers for reading in each.readings}
    marked = [each for each in said.marked if truth not in each.readings and not each.readings <= passing]
    if not is_said:
        wrong = marked or [
            each for each in said.numbers if said.offers(each, task) and not each.readings & given
        ]
        return Stated(False, wrong[-1].text, is_wrong=True) if wrong else Stated(False)
    rivals = [each for each in marked if not each.readings & given]
    if sum(max(each.readings) for each in rivals) == truth:
        # They are its parts.
        rivals = []
    rivals += [other for one, other in said.choices() if truth in one.readings - other.readings]
    return Stated(False, rivals[-1].text) if rivals else Stated(True)
