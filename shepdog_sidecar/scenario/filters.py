"""The filters and functions that expressions may use. Each pays for its work before it does it."""

import json
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

from jinja2 import Undefined, pass_context
from jinja2.filters import FILTERS as DEFAULT_FILTERS
from jinja2.runtime import Context
from jinja2.tests import TESTS as DEFAULT_TESTS

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.scenario.budget import Missing, Refused, as_json, as_text, spend, weigh
from shepdog_sidecar.scenario.ordering import ORDERINGS

Function = Callable[..., Any]

# Jinja's own, less those whose result can be far larger than what they are given.
_STOCK = (
    *("abs", "capitalize", "first", "items", "last", "list", "lower", "map", "max", "min"),
    *("reject", "rejectattr", "reverse", "select", "selectattr", "sort", "title", "unique", "upper"),
    "urlencode",
)
# Their cost does not grow with their input, so a mock may use them on a state of any size.
_FLAT = ("default", "first", "last", "length")
# Beyond this an agent's number is taken as nonsense, so that arithmetic on it stays within bounds.
_LARGEST = 1e30
_PLAIN_FORMAT = re.compile(r"(?:[^%]|%%|%[-+0]?[0-9]{0,2}(?:\.[0-9]{1,2})?[sdfx])*+")


def _default(value: Any, fallback: Any = "") -> Any:
    return fallback if value is None or isinstance(value, Undefined) else value


def _length(value: Any) -> int:
    return len(value) if isinstance(value, str | list | tuple | dict) else 0


def _float(value: Any, fallback: Any = 0.0) -> Any:
    try:
        number = float(as_text(value))
    except ValueError:
        return fallback
    return number if abs(number) < _LARGEST else fallback


def _int(value: Any, fallback: Any = 0) -> Any:
    if (number := _float(value, None)) is None:
        return fallback
    # Through the text, since a float would round a long id.
    return int(text) if (text := as_text(value).strip()).isdecimal() and len(text) < 99 else int(number)


def _fromjson(value: Any) -> Any:
    parsed = parse_json(value) if isinstance(value, str) else NOT_JSON
    return Missing() if parsed is NOT_JSON else parsed


def _join(items: Any, between: str = "") -> str:
    spend(characters=_length(items) * len(between))
    return between.join(map(as_text, items))


def _replace(value: Any, old: str, new: str) -> str:
    text = as_text(value)
    spend(characters=text.count(old) * len(new))
    return text.replace(old, new)


def _split(value: Any, at: str | None = None) -> list[str]:
    return as_text(value).split(at)


def _format(pattern: str, *values: Any) -> str:
    if not _PLAIN_FORMAT.fullmatch(pattern):
        raise Refused("`format` takes only %s, %d, %f and %x, with widths under 100")
    return pattern % values


def _round(value: float, places: int = 0) -> float:
    if abs(places) > 100:
        raise Refused("`round` takes at most 100 places")
    return round(value, places)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    spend(len(numbers))
    return list(numbers)


def _paid(function: Function, flat: bool = False) -> Function:
    # Taking the context also keeps Jinja from running it while it compiles, outside any budget.
    @pass_context
    def paid(context: Context, /, *args: Any, **named: Any) -> Any:
        spend(1)
        if flat:
            return context.call(function, *args, **named)
        weigh((args, named))
        result = context.call(function, *args, **named)
        return weigh(list(result) if isinstance(result, Iterator) else result)

    return paid


_OURS: dict[str, Function] = {
    "default": _default,
    "float": _float,
    "format": _format,
    "fromjson": _fromjson,
    "int": _int,
    "join": _join,
    "length": _length,
    "replace": _replace,
    "round": _round,
    "split": _split,
    "string": as_text,
    "sum": lambda numbers: sum(numbers),
    "tojson": lambda value: json.dumps(as_json(value)),
    "trim": lambda value: as_text(value).strip(),
    "values": lambda mapping: list(mapping.values()) if isinstance(mapping, dict) else [],
}
_ALL: dict[str, Any] = {name: DEFAULT_FILTERS[name] for name in _STOCK} | _OURS
FILTERS = {name: _paid(function, name in _FLAT) for name, function in _ALL.items()}

_TESTS: dict[str, Any] = {
    **{name: DEFAULT_TESTS[name] for name in ("defined", "undefined", "none", "boolean", "true", "false")},
    **{name: DEFAULT_TESTS[name] for name in ("integer", "string", "mapping")},
    "number": lambda value: isinstance(value, int | float) and not isinstance(value, bool),
    "list": lambda value: isinstance(value, list | tuple),
}
_COMPARING_TESTS: dict[str, Any] = {
    **{name: DEFAULT_TESTS[name] for name in ("eq", "equalto", "ne", "in", "==", "!=")},
    **ORDERINGS,
    **dict(zip(("<", "<=", ">", ">="), ORDERINGS.values(), strict=True)),
    "startingwith": lambda value, start: as_text(value).startswith(start),
    "endingwith": lambda value, end: as_text(value).endswith(end),
}
TESTS = _TESTS | {name: _paid(test) for name, test in _COMPARING_TESTS.items()}
FUNCTIONS: dict[str, Function] = {"range": _range}


class Dice:
    """Draws that depend only on the seed, a label and their order, in every release of Python."""

    NAMES = ("draw", "pick")

    def __init__(self, seed: int, label: str) -> None:
        self._prefix = f"{seed}:{label}"
        self.throws = 0

    def names(self) -> dict[str, Function]:
        return {"draw": self._draw, "pick": self._pick}

    def _draw(self, low: int, high: int) -> int:
        if not (isinstance(low, int) and isinstance(high, int) and low <= high):
            raise Refused("`draw` takes two whole numbers, the lower first")
        self.throws += 1
        digest = sha256(f"{self._prefix}:{self.throws}".encode()).digest()
        return low + int.from_bytes(digest) % (high - low + 1)

    def _pick(self, choices: Any) -> Any:
        if not (isinstance(choices, list | tuple) and choices):
            raise Refused("`pick` takes a list of one or more")
        return choices[self._draw(0, len(choices) - 1)]
