"""What expressions may cost. It is counted, not timed, so the same run gets the same verdict."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jinja2 import ChainableUndefined, Undefined

from shepdog_sidecar.scenario.withheld import Unseen, Withheld

# A step is one item, or this many characters. The limit is about a second of work, or 32 MB of text.
_STEPS = 1_000_000
# For all those that are run together: to draw a scenario's values, or for one request.
SHARED_STEPS = 4 * _STEPS
_CHARACTERS_A_STEP = 32

_left: ContextVar[int] = ContextVar("steps_left")


class Refused(Exception):
    """An expression went past a bound. The message holds none of the agent's text."""


class Missing(ChainableUndefined):
    """A field that is not there. An agent may leave anything out, so sorting by it is no error."""

    __slots__ = ()

    def _false(self, other: object) -> bool:
        return False

    __lt__ = __le__ = __gt__ = __ge__ = _false  # type: ignore[assignment]


@contextmanager
def budget(steps: int = _STEPS) -> Iterator[None]:
    """An expression inside another spends from the same budget."""
    if _left.get(None) is not None:
        yield
        return
    token = _left.set(steps)
    try:
        yield
    finally:
        _left.reset(token)


def spend(steps: int = 0, characters: int = 0) -> None:
    left = _left.get() - max(steps, 0) - max(characters, 0) // _CHARACTERS_A_STEP
    _left.set(left)
    if left < 0:
        raise Refused("it takes too many steps, alone or with the expressions before it")


def weigh(value: Any) -> Any:
    """Pay for all that a value holds, each shared part as often as it appears.

    It is about to be used, so masked text is `Unseen`; but not in an object, whose other fields may be meant.
    """
    pending = [value]
    in_objects: list[Any] = []
    while pending or in_objects:
        stack = pending or in_objects
        part = stack.pop()
        if isinstance(part, Withheld) and stack is pending:
            raise Unseen
        if isinstance(part, str):
            spend(characters=str.__len__(part))
        elif isinstance(part, list | tuple | dict):
            spend(len(part))
            stack += part
            if isinstance(part, dict):
                in_objects += part.values()
    return value


def as_json(value: Any) -> Any:
    """A copy in JSON's own types, which shares nothing with the state."""
    if isinstance(value, dict):
        return {as_text(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, Undefined):
        return None
    if isinstance(value, Withheld):
        raise Unseen
    if isinstance(value, float) and not math.isfinite(value):
        raise Refused("it gives a number that JSON cannot hold")
    if value is None or isinstance(value, str | int | float):
        return value
    raise Refused("it gives something that JSON cannot hold")


def as_text(value: Any) -> str:
    if value is None or isinstance(value, Undefined):
        return ""
    if isinstance(value, Withheld):
        raise Unseen
    return value if isinstance(value, str) else json.dumps(as_json(value), ensure_ascii=False)
