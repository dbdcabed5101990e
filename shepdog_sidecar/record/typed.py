"""Frozen values out of JSON objects. A field that is missing, or of another type, keeps its default."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

_T = TypeVar("_T")
_Convert = Callable[[Any], Any]


def typed(shape: type[_T], fields: object) -> _T:
    if not isinstance(fields, dict):
        return shape()
    converters = _converters(shape)  # type: ignore[arg-type]
    return shape(
        **{
            name: converted
            for name, value in fields.items()
            if (convert := converters.get(name)) and (converted := convert(value)) is not None
        }
    )


@cache
def _converters(shape: type) -> dict[str, _Convert]:
    return {name: _converter(hint) for name, hint in get_type_hints(shape).items()}


def _converter(hint: Any) -> _Convert:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        (only,) = set(arguments) - {NoneType}
        return _converter(only)
    if origin is tuple:
        return _list_of(_converter(arguments[0]))
    if origin is dict:
        return lambda value: value if isinstance(value, dict) else None
    if isinstance(hint, type) and is_dataclass(hint):
        return lambda value: None if value is None else typed(hint, value)
    if hint is float:
        # The bound also leaves out NaN and the infinities, which `record.json` could not hold.
        return lambda value: value if type(value) in (int, float) and abs(value) < 1e15 else None
    return lambda value: value if type(value) is hint else None


def _list_of(convert: _Convert) -> _Convert:
    def converted(value: Any) -> Any:
        items = value if isinstance(value, list) else [value] if value else None
        return None if items is None else tuple(each for each in map(convert, items) if each is not None)

    return converted
