"""Reading bodies that an agent or a real service wrote, which may hold anything."""

import email.policy
import gc
import json
import math
from email.parser import BytesParser
from typing import Any
from urllib.parse import parse_qs

# Each value is a text, or a list of them.
Fields = dict[str, Any]
NOT_JSON: Any = object()
# Deeper JSON is treated as malformed, so that no walk over a value runs out of stack.
_MAX_DEPTH = 100
_NESTING = {dict, list}


def parse_json(text: str) -> Any:
    # JSON has no cycles, and the collector would walk a large value over and over as it grows.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        value = json.loads(text.removeprefix("\ufeff"), parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return NOT_JSON
    finally:
        if was_collecting:
            gc.enable()
    level = [value] if type(value) in _NESTING else []
    for _ in range(_MAX_DEPTH - 1):
        if not level:
            return value
        level = [
            child
            for each in level
            for child in (each.values() if type(each) is dict else each)
            if type(child) in _NESTING
        ]
    return NOT_JSON if any(level) else value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def parse_pairs(text: str) -> Fields:
    """A query or a form. A repeated name gives the list of its values."""
    return _collapsed(parse_qs(text, keep_blank_values=True))


def _collapsed(fields: dict[str, list[str]]) -> Fields:
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def form_kind(content_type: str) -> str:
    kind = content_type.partition(";")[0].strip().lower()
    return {"application/x-www-form-urlencoded": "pairs", "multipart/form-data": "parts"}.get(kind, "")


def parse_form(kind: str, text: str) -> Fields:
    if kind != "parts":
        return parse_pairs(text) if kind else {}
    # The boundary is read from the body, since no header's value is stored.
    boundary = text.lstrip().partition("\n")[0].strip().removeprefix("--")
    raw = f'Content-Type: multipart/form-data; boundary="{boundary}"\r\n\r\n{text}'.encode(errors="replace")
    try:
        message = BytesParser(policy=email.policy.compat32).parsebytes(raw)
    except RecursionError:
        return {}
    fields: dict[str, list[str]] = {}
    for part in message.walk():
        name, content = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if isinstance(name, str) and isinstance(content, bytes):
            fields.setdefault(name, []).append(content.decode(errors="replace"))
    return _collapsed(fields)
