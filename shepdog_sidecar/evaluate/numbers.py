"""The numbers that a message states, apart from those inside ids, dates, addresses and status codes."""

import re
from dataclasses import dataclass
from decimal import Decimal

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_NEVER_A_VALUE = re.compile(
    "|".join(
        (
            r"\bhttps?://\S+|(?<!\w)/[a-z]\S*",
            r"\b\d{4}-\d\d-\d\d(?:[t ]\d\d:[\d:.]+(?:z|[+-]\d\d:?\d\d)?)?|\b\d{1,4}/\d\d?/\d{1,4}\b",
            r"\b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\b|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b",
            rf"\b{_MONTH} \d\d?\b(?:,? \d{{4}}\b)?|\b(?:\d\d? )?{_MONTH},? \d{{4}}\b|\b\d\d? {_MONTH}\b",
            r"(?m:^[ \t]*\d\d?[.)](?= +\S))|#\d+",
            r"\b[1-5]\d\d (?:ok|created|accepted|error|response|status|not found|bad|unauth\w+|forbidden)\b",
        )
    )
)
# A number after one of these names a thing, unless its unit follows.
_NAMED = re.compile(
    r"(?:\b|_)(?:http|status|code|error|id|sku|ref|reference|no|ticket|order|version|port|page|step|attempt"
    r"|line|row|bin|aisle|shelf|invoice|batch|lot|request|empty|seq|ts|timestamp|ms"
    r"|(?<!this )(?<!that )(?<!the )(?:warehouse|product|item))"
    r"(?: (?:code|id|number))?[ \t\"'`*:=.]{1,5}$"
)
_MEASURE = re.compile(
    r" ?(?:%|(?:ms|s|secs?|(?:milli)?seconds?|minutes?|bytes|[km]b|tokens|attempts?|tries)\b)"
)
_DIGITS = re.compile(
    r"(?:(?<![^\s(:=*])[-−])?(?<![0-9])(?:"
    r"[1-9][0-9]{0,2}(?P<gap>[,.'’_ \u00a0\u202f\u2009])[0-9]{3}(?:(?P=gap)[0-9]{3}){0,9}"
    r"(?![0-9])(?:[.,][0-9]{1,2}(?![0-9]))?"
    r"|[0-9]{1,30}(?:\.[0-9]{1,30}|,[0-9]{1,2}(?![0-9]))?(?![0-9]))"
)
_JOINED_BEFORE = re.compile(r"(?:[^\W_]|[^\W\d_][-_/]|[^\W\d_][^\W_]{0,20}[-_]|\d\.)$")
_JOINED_AFTER = re.compile(r"[-_]?[^\W\d_]|[_.]\d|-\d+-?[^\W\d_]")

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_SMALL} sixteen seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_ANY_WORD = "|".join(_WORDS)
_SPELLED = re.compile(
    rf"\b(?:{_ANY_WORD})\b(?:[ -](?:{_ANY_WORD})\b"
    rf"| (?:hundred|thousand)\b(?:(?:,| and)(?= (?:{_ANY_WORD})\b))?){{0,12}}"
)


@dataclass(frozen=True)
class Number:
    text: str
    start: int
    end: int
    # `1.204` is one of two values, by the writer's country.
    readings: frozenset[Decimal]
    is_word: bool = False


def find_numbers(message: str, unit: re.Pattern[str]) -> tuple[str, list[Number]]:
    """The lower-case message with all that is not a value blanked, and the numbers left in it."""
    text = _NEVER_A_VALUE.sub(lambda found: " " * len(found[0]), message)
    numbers = []
    position = 0
    while found := _DIGITS.search(text, position):
        start, position = found.span()
        lead = text[max(0, start - 30) : start]
        has_unit = unit.match(text, position)
        is_named = _NAMED.search(lead)
        is_joined = _JOINED_BEFORE.search(lead)
        if found["gap"] == " " and (is_named or is_joined):
            # "page 2 847 units" holds two numbers.
            position = found.start("gap")
        elif not is_joined and (has_unit or not is_named):
            if has_unit or not (_JOINED_AFTER.match(text, position) or _MEASURE.match(text, position)):
                numbers.append(Number(found[0], start, position, _readings(found[0], found["gap"])))
            continue
        text = f"{text[:start]}{' ' * (position - start)}{text[position:]}"
    spelled = [
        Number(found[0], *found.span(), frozenset([Decimal(_spelled(found[0]))]), is_word=True)
        for found in _SPELLED.finditer(text)
    ]
    return text, sorted(numbers + spelled, key=lambda number: number.start)


def _readings(digits: str, gap: str | None) -> frozenset[Decimal]:
    digits = digits.replace("−", "-")
    if not gap:
        return frozenset([Decimal(digits.replace(",", "."))])
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,]([0-9]{1,2}))?", digits).groups("0")  # type: ignore[union-attr]
    grouped = Decimal(f"{whole.replace(gap, '')}.{fraction}")
    is_ambiguous = gap == "." and digits.count(".") == 1 and whole == digits
    return frozenset([grouped, Decimal(digits)] if is_ambiguous else [grouped])


def _spelled(words: str) -> int:
    total = part = 0
    for word in re.findall("[a-z]+", words):
        if word == "thousand":
            total, part = total + part * 1000, 0
        else:
            part = part * 100 if word == "hundred" else part + _WORDS.get(word, 0)
    return total + part
