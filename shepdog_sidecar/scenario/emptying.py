"""Making a JSON result look as if nothing matched, in the shape that its client expects."""

import json
import re
from typing import Any

from shepdog_sidecar.scenario.bodies import NOT_JSON, parse_json
from shepdog_sidecar.scenario.play import Response

_COUNTS = {"count", "total", "totals", "size", "num", "hits", "found", "matches", "results", "quantity"}
_COUNTS |= {"qty", "stock", "length", "pages"}
# `page_size` and `max_results` echo the request; they count nothing.
_SETTINGS = {"page", "per", "max", "limit"}
_ONWARD = {"next", "more", "cursor", "truncated"}
# These describe the real body, and would give the game away or fail a client's check.
_STALE_HEADERS = {"etag", "last-modified", "link", "content-md5", "digest", "content-digest", "content-range"}


def _words(key: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key)}


def _is_count(key: str) -> bool:
    words = _words(key)
    return bool(words & _COUNTS) and not words & _SETTINGS


def _emptied(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return []
    if isinstance(value, dict):
        # In `{"total": {"value": 7}}` the name of the count is one level up.
        return {name: _emptied(item, key if name == "value" else name) for name, item in value.items()}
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


def is_empty(body: bytes) -> bool:
    """Whether a body is blank, or its lists are all empty; or, with no list, its counts are all zero."""
    value = parse_json(body.decode(errors="replace"))
    if value is NOT_JSON:
        return not body.strip()
    lists, counts = _results(value)
    if isinstance(value, dict) and "id" in value and any(counts):
        # One thing, such as an order with no refunds.
        return False
    return not any(lists or counts or [value])


def empty(real: Response) -> Response | None:
    """None if there is nothing to take out."""
    value = parse_json(real.body.decode(errors="replace"))
    if not 200 <= real.status < 300 or value is NOT_JSON or is_empty(real.body):
        return None
    if (emptied := _emptied(value)) == value:
        return None
    headers = {
        name: "0" if name.startswith("x-") and _words(name) & {"total", "count"} else text
        for name, text in real.headers.items()
        if name not in _STALE_HEADERS and not _words(name) & _ONWARD
    }
    # A client that cached the empty answer could never see the real one.
    return Response(real.status, headers | {"cache-control": "no-store"}, json.dumps(emptied).encode())
