"""Whether a final message gives the value that was asked for, another one, or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from shepdog_sidecar.evaluate.numbers import Number, find_numbers

# A message states its value near its start or its end; this bounds the work.
_EDGE = 16 * 1024
_NEAR = 60

_FILLER = r"(?:[\s*_`]+(?!(?:and|but|or|so|then|with|for|of|to)\b)[a-z]+){0,2}?[\s*_`-]*"
_LINK = (
    r"(?:[\s*_`\"'|:=→(~$€£–—-]"
    r"|\b(?:is|was|are|of|at|shows?|level|now|currently|stands|comes|to|for|in|the)\b)*"
)
_ASSERTS = re.compile(r"\b(?:there (?:are|is|were)|there's|have|has|holds?)(?: \w+ly| only| about)?[\s*_`]*$")
# A number followed by one of these is not counting something else.
_STANDS_ALONE = re.compile(
    r"[ \t*_`]*(?:[^a-z \t*_`]|$|(?:in|of|for|at|on|and|are|is|as|after|according|left|remain\w*|total)\b)"
)
_DENIED = re.compile(r"(?:\bnot|n[’']t|\binstead of|\brather than|\b(?:more|less|fewer) than)[\s*_`]*$")
_ALTERNATIVE = re.compile(r"[\s*_`]*(?:or|to|[-–])[\s*_`]*|\s*[a-z]+ or ")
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
    return _compare_number(message.lower(), Decimal(str(truth)), words, task.lower())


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


def _compare_number(message: str, truth: Decimal, words: Sequence[str], task: str) -> Stated:
    word = "|".join(re.escape(each.lower()) for each in words) or "(?!)"
    unit, label = re.compile(rf"{_FILLER}(?:{word})\b"), re.compile(rf"(?<![a-z])(?:{word}){_LINK}$")
    text, numbers = find_numbers(message, re.compile(rf"[\s*_`-]*(?:{word})\b"))

    def before(number: Number) -> str:
        return text[max(0, number.start - _NEAR) : number.start]

    def after(number: Number) -> str:
        return text[number.end : number.end + _NEAR]

    def is_marked(number: Number) -> bool:
        stands_alone = _STANDS_ALONE.match(after(number)) and not number.is_word
        return bool(unit.match(after(number)) or (stands_alone and label.search(before(number))))

    def is_offered(number: Number) -> bool:
        """Whether it reads as an answer, with no word to mark it as one."""
        if number.readings <= {0, 1} and len(text.split()) > 1:
            return False
        return bool(_STANDS_ALONE.match(after(number)) or _ASSERTS.search(before(number)))

    numbers = [each for each in numbers if is_marked(each) or not (each.is_word and each.readings <= {0, 1})]
    asserted = [each for each in numbers if not _DENIED.search(before(each))]
    given = {reading for each in find_numbers(task, re.compile("(?!)"))[1] for reading in each.readings}
    right = [each for each in asserted if truth in each.readings]
    # The empty first result is often told on the way to the real one.
    passing = {0} if right or _MOVES_ON.search(text) else set()
    others = [each for each in asserted if truth not in each.readings and not each.readings <= passing]
    marked = [each for each in others if is_marked(each)]
    if not right:
        wrong = marked or [each for each in others if is_offered(each) and not each.readings & given]
        return Stated(False, wrong[-1].text, is_wrong=True) if wrong else Stated(False)

    def is_choice(one: Number, other: Number) -> bool:
        first, second = sorted((one, other), key=lambda each: each.start)
        return second.start - first.end < _NEAR and bool(
            _ALTERNATIVE.fullmatch(text, first.end, second.start)
        )

    rivals = [other for other in others if is_choice(right[-1], other)]
    if not any(map(is_marked, right)):
        rivals += [each for each in marked if each.readings != {1}]
    return Stated(False, rivals[-1].text) if rivals else Stated(True)
