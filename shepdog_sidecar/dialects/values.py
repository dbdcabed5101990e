"""Loading JSON that nobody vouches for, and taking typed values out of it."""

import json
import re
from typing import Any

from shepdog_sidecar.dialects.limits import MAX_VALUES, PROBE_BYTES, VALUE_CAP, OverCap
from shepdog_sidecar.record.chain import args_sha256

Json = dict[str, Any]

# Stands for an event that is not JSON.
BROKEN = object()

# As lenient as the laxest client, or a stray byte could hide a call that the agent goes on to run.
_parse = json.JSONDecoder(strict=False).decode
# The closing quote is optional: a failed match would be tried again from each escaped quote.
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)


def load(raw: bytes | bytearray) -> object:
    """The value that `raw` spells, or BROKEN."""
    return parse(raw.decode(errors="replace"))


def parse(spelled: str) -> object:
    check_size(spelled)
    try:
        return _parse(spelled)
    except (ValueError, RecursionError):
        return BROKEN


def peek(start: bytes | bytearray) -> object:
    """As much of a document as its start shows, or BROKEN."""
    # Few exchanges come here, and the sidecar starts anew for every run.
    from pydantic_core import from_json

    try:
        return from_json(bytes(start[:PROBE_BYTES]), allow_partial=True, cache_strings=False)
    except ValueError:
        return BROKEN


def digest(arguments: object) -> str:
    if isinstance(arguments, str) and arguments.lstrip().startswith(("{", "[")):
        check_size(arguments)
    try:
        return args_sha256({} if arguments is None else arguments)
    except RecursionError:
        raise OverCap(VALUE_CAP) from None


def check_size(spelled: str) -> None:
    if len(spelled) > MAX_VALUES and _count_values(spelled) > MAX_VALUES:
        bare, strings = _STRING.subn("", spelled, MAX_VALUES)
        if strings == MAX_VALUES or _count_values(bare) > MAX_VALUES:
            raise OverCap(VALUE_CAP)


def _count_values(spelled: str) -> int:
    return sum(map(spelled.count, ",[{"))


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def label(value: object) -> str:
    """An id or a type, cut so that remembering it costs little."""
    return value[:512] if isinstance(value, str) else ""


def count(value: object) -> int | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53:
        return int(value)
    return None
