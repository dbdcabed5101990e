"""What differs between two runs of an unchanged agent: ids, times, cache keys and scratch paths."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from shepdog_sidecar.policy.masking.names import is_words

# At the top of a request. They steer billing, caches and logs, and the model never sees them.
_UNREAD = re.compile(
    r"(?i)user|store|seed|labels|service_tier|keep_alive|safety_identifier|nonce|timestamp|\w*metadata"
    r"|\w*cache_?(?:key|retention|salt)|(?:request|session|trace|span|run|user|correlation|idempotency)_?(?:id|key)"
)
_UNREAD_ANYWHERE = ("cache_control",)
# A framework may make these up, in any shape.
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId")

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AP]M)?"
_DATE = (
    rf"{_DAY}(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{{4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|\d\d? {_MONTH},? \d{{4}}|{_MONTH} \d{{4}}|{_MONTH} +\d\d? {_CLOCK}(?: [A-Z]{{3,4}})?(?: \d{{4}})?)"
)
_PRESENT = re.compile(
    r"(?i)(?:\b(?:now|today|current|generated|started|timestamp)|\btime\W{1,4}$|_at\W{1,4}$)"
)
_TIMING = re.compile(r"(?i)time|took|elapsed|duration|latency|\bin $")
_CONTEXT = 32


def is_unread(name: str, at_top: bool) -> bool:
    return name in _UNREAD_ANYWHERE or (at_top and bool(_UNREAD.fullmatch(name)))


def is_call_id(name: object) -> bool:
    return name in _CALL_IDS


def _days() -> list[date]:
    """Today, in any time zone."""
    return [datetime.now(UTC).date() + timedelta(days=shift) for shift in (-1, 0, 1)]


def _is_today(text: str) -> bool:
    numbers = [int(each) for each in re.findall(r"\d+", re.sub(_CLOCK, "", text.replace("T", " ")))][:3]
    return bool(numbers) and any(
        set(numbers) <= {day.year, day.day}
        if f"{day:%b}" in text
        else sorted(numbers) == sorted(day.timetuple()[:3])
        for day in _days()
    )


def _is_the_present(now: str, before: str) -> bool:
    """A date or a round time that a user typed, such as that of a booking, is part of the prompt."""
    has_seconds = re.search(r"\d:\d\d:(?!00(?![.,]\d*[1-9]))", now)
    return bool(has_seconds or _PRESENT.search(before) or _is_today(now))


def _is_random(now: str, _: str) -> bool:
    return not is_words(now.rstrip("0123456789")) and not now.isdigit()


@dataclass(frozen=True)
class Kind:
    name: str
    pattern: str
    # Given the new value, and the text just before it.
    may_differ: Callable[[str, str], bool] = lambda now, before: True
    # Whether an answer that repeats the old value is given the new one.
    is_carried: bool = True


KINDS = (
    Kind("uuid", r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    Kind("date", rf"{_DATE}(?:(?:T|,? (?:at )?){_CLOCK}(?:Z|[+-]\d\d:?\d\d)?)?", _is_the_present),
    Kind("clock", _CLOCK, _is_the_present, is_carried=False),
    Kind("stamp", r"20\d{6}[T_-]?\d{6}Z?"),
    Kind("epoch", r"1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d{1,9})?"),
    # As `mktemp`, Python's `tempfile` and pytest name them.
    Kind("scratch", r"(?:(?<=/)tmp\.?\w{6,10}|(?<=/)pytest-\d+)"),
    Kind("address", r"(?<=at )0x[0-9a-f]{6,16}", is_carried=False),
    Kind(
        "duration",
        r"\d{1,9}(?:\.\d{1,9})?(?= ?(?:ms|s|secs?|seconds)\b)",
        lambda now, before: bool(_TIMING.search(before)),
        False,
    ),
    Kind("hex", r"(?=\d{0,63}[a-f])[0-9a-f]{12,64}"),
    Kind("token", r"(?=[A-Za-z]{0,63}\d)[A-Za-z0-9]{14,64}", _is_random),
    # Short, so only where it is called an id.
    Kind("id", r"(?:(?<=[Ii][Dd]: )|(?<=[Ii][Dd][ =]))[0-9a-f]{6,11}"),
)
_EDGED = {
    kind.name: rf"(?:{kind.pattern}){'' if kind.name == 'duration' else '(?![A-Za-z0-9])'}" for kind in KINDS
}
ANY = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"(?P<{name}>{each})" for name, each in _EDGED.items()) + ")"
)
_BY_NAME = {kind.name: (kind, re.compile(_EDGED[kind.name])) for kind in KINDS}


def fresh(was: re.Match[str], text: str, at: int) -> tuple[str, Kind] | None:
    """What stands at this place in the new text, if it is another value of the kind that `ANY` found."""
    kind, pattern = _BY_NAME[was.lastgroup or ""]
    # A random value may by chance lack the letter or the digit that the pattern looks for.
    same_size = re.compile(rf"[A-Za-z0-9]{{{len(was[0])}}}(?![A-Za-z0-9])")
    found = pattern.match(text, at) or (same_size.match(text, at) if kind.name in ("hex", "token") else None)
    if not found or (kind.name == "id" and was[0].isdigit() and found[0].isdigit() and found[0] != was[0]):
        return None
    is_passed = found[0] == was[0] or kind.may_differ(found[0], text[max(0, at - _CONTEXT) : at])
    return (found[0], kind) if is_passed else None
