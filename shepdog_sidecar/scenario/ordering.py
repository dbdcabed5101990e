"""`<` and `>` on values that an agent chose, which may be of any type or not there at all."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from jinja2 import Undefined

Comparison = Callable[[Any, Any], Any]


@dataclass
class Compared:
    values: bool = False
    nothing: bool = False


_compared: ContextVar[Compared] = ContextVar("compared")


@contextmanager
def noting_comparisons() -> Iterator[Compared]:
    """A comparison with a field that is not there is false. This tells a rule that it was so by default."""
    token = _compared.set(found := Compared())
    try:
        yield found
    finally:
        _compared.reset(token)


def _lenient(compare: Comparison) -> Comparison:
    def lenient(left: Any, right: Any) -> Any:
        found = _compared.get(Compared())
        if any(each is None or isinstance(each, Undefined) for each in (left, right)):
            found.nothing = True
            return False
        found.values = True
        return compare(_number_beside(left, right), _number_beside(right, left))

    return lenient


def _number_beside(value: Any, other: Any) -> Any:
    """A form or a query holds its numbers as text, and many APIs send amounts so."""
    if isinstance(value, str) and isinstance(other, int | float):
        try:
            return number if math.isfinite(number := float(value)) else value
        except ValueError:
            pass
    return value


ORDERINGS = {name: _lenient(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")}
