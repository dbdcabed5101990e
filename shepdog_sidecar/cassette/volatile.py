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
_TOOL_DATA = ("input", "args", "arguments", "response", "json", "parameters", "input_schema")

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
_TIMING = re.compile(r"(?i)\b(?:time|took|elapsed|duration|latency)\W{1,3}$")
_CONTEXT = 32


def is_unread(name: str, at_top: bool) -> bool:
    return name in _UNREAD_ANYWHERE or (at_top and bool(_UNREAD.fullmatch(name)))


def is_call_id(steps: tuple[str | int, ...]) -> bool:
    """Whether the field at this path is the id of a call or a message, and no part of a tool's own data."""
    if any(step in _TOOL_DATA for step in steps[1:]):
        return False
    return bool(steps) and (steps[-1] in _CALL_IDS or (steps[-1] == "id" and len(steps) > 2))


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


def _is_the_present(_: str, now: str, before: str) -> bool:
    """A date or a round time that a user typed, such as that of a booking, is part of the prompt."""
    has_seconds = re.search(r"\d:\d\d:(?!00(?![.,]\d*[1-9]))", now)
    return bool(has_seconds or _PRESENT.search(before) or _is_today(now))


def _is_a_timing(_: str, now: str, before: str) -> bool:
    return bool(_TIMING.search(before) or ("." in now and before.endswith(" in ")))


def _are_random(was: str, now: str, _: str) -> bool:
    """One random value may by chance be all digits. Two are numbers, such as an amount or an account's."""
    is_name = any(not each.isdigit() and is_words(each.rstrip("0123456789")) for each in (was, now))
    return len(was) == len(now) and not (was + now).isdigit() and not is_name


@dataclass(frozen=True)
class Kind:
    pattern: str
    # Given the old value, the new one, and the text just before that.
    may_differ: Callable[[str, str, str], bool] = lambda *_: True
    # Whether an answer that repeats the old value is given the new one.
    is_carried: bool = True


_END = "(?![A-Za-z0-9])"
_KINDS = {
    # Claude Code puts it first in its system prompt, with a hash of the request in it.
    "billing": Kind(r"x-anthropic-billing-header:[^\n]{0,300}", is_carried=False),
    # Codex heads each command's output with these.
    "chunk": Kind(r"(?<=Chunk ID: )\w{1,16}|(?<=Original token count: )\d{1,9}", is_carried=False),
    "process": Kind(rf"(?:(?<=session ID )|(?<=\b(?i:pid)[ =])|(?<=\b(?i:pid): ))\d{{1,9}}{_END}"),
    "port": Kind(rf"(?:(?<=localhost:)|(?<=127\.0\.0\.1:))[3-6]\d{{4}}{_END}"),
    "uuid": Kind(rf"[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}{_END}"),
    "date": Kind(rf"{_DATE}(?:(?:T|,? (?:at )?){_CLOCK}(?:Z|[+-]\d\d:?\d\d)?)?{_END}", _is_the_present),
    "clock": Kind(_CLOCK + _END, _is_the_present, is_carried=False),
    "stamp": Kind(rf"20\d{{6}}[T_-]?\d{{6}}Z?{_END}"),
    "epoch": Kind(rf"1[6-9]\d{{8}}(?:\d{{3}}){{0,3}}(?:\.\d{{1,9}})?{_END}"),
    # As `mktemp`, Python's `tempfile` and pytest name them.
    "scratch": Kind(rf"(?<=/)(?:tmp\.?\w{{6,10}}|pytest-\d+){_END}"),
    "address": Kind(rf"(?<=at )0x[0-9a-f]{{6,16}}{_END}", is_carried=False),
    "duration": Kind(r"\d{1,9}(?:\.\d{1,20})?(?= ?(?:ms|s|secs?|seconds)\b)", _is_a_timing, is_carried=False),
    # Seven is the length of a short commit hash.
    "hex": Kind(rf"[0-9a-f]{{7,64}}{_END}", lambda was, now, _: not (was + now).isdigit()),
    "random": Kind(rf"[A-Za-z0-9]{{14,64}}{_END}", _are_random),
}
_PATTERNS = {name: re.compile(kind.pattern) for name, kind in _KINDS.items()}
ANY = re.compile(
    "(?<![A-Za-z0-9])(?:" + "|".join(f"(?P<{name}>{kind.pattern})" for name, kind in _KINDS.items()) + ")"
)


def fresh(was: re.Match[str], text: str, at: int) -> tuple[str, Kind] | None:
    """What stands at this place in the new text, if it is another value of the kind that `ANY` found."""
    name = was.lastgroup or ""
    if not (found := _PATTERNS[name].match(text, at)):
        return None
    kind, now = _KINDS[name], found[0]
    is_passed = now == was[0] or kind.may_differ(was[0], now, text[max(0, at - _CONTEXT) : at])
    return (now, kind) if is_passed else None
