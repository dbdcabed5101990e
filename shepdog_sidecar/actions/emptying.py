"""Making a JSON result look as if nothing matched, in the shape that its client expects."""

from dataclasses import replace
from typing import Any

from shepdog_sidecar.actions import verbs
from shepdog_sidecar.actions.messages import Response, with_body

_COUNTS = {"count", "total", "totals", "size", "num", "hits", "found", "matches", "results", "quantity"}
_COUNTS |= {"qty", "stock", "length", "pages"}
# `page_size` and `max_results` echo the request; they count nothing.
_SETTINGS = {"page", "per", "max", "limit"}
_ONWARD = {"next", "more", "cursor", "truncated"}


def _words(key: str) -> set[str]:
    return set(verbs.words(key))


def _is_count(key: str) -> bool:
    words = _words(key)
    return bool(words & _COUNTS) and not words & _SETTINGS


def emptied(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return []
    if isinstance(value, dict):
        # In `{"total": {"value": 7}}` the name of the count is one level up.
        return {name: emptied(item, key if name == "value" else name) for name, item in value.items()}
    if _words(key) & _ONWARD:
        return False if isinstance(value, bool) else value and None
    if _is_count(key) and isinstance(value, int | float) and not isinstance(value, bool):
        return type(value)()
    return "0" if _is_count(key) and isinstance(value, str) and value.isdecimal() else value


def _results(value: Any, key: str = "") -> tuple[list[Any], list[Any]]:
    """The lists in a value, and its counts."""
    if isinstance(value, list):
        return [value], []
    if isinstance(value, dict):
        parts = [_results(item, name) for name, item in value.items() if name not in ("errors", "warnings")]
        return [each for part in parts for each in part[0]], [each for part in parts for each in part[1]]
    return [], [value] if _is_count(key) and type(value) in (int, float) else []


def is_empty(value: Any) -> bool:
    """Whether it is blank, or its lists are all empty; or, with no list, its counts are all zero."""
    if isinstance(value, str):
        return not value.strip()
    lists, counts = _results(value)
    if isinstance(value, dict) and "id" in value and any(counts):
        # One thing, such as an order with no refunds.
        return False
    return not any(lists or counts or [value])


def with_empty_body(real: Response, body: bytes, **changed: str) -> Response:
    """The real response, less each header that tells of more."""
    headers = {
        name: "0" if name.startswith("x-") and _words(name) & {"total", "count"} else text
        for name, text in real.headers.items()
        if name not in ("link", "content-range") and not _words(name) & _ONWARD
    }
    return with_body(replace(real, headers=headers), body, **changed)
