"""Reading the agent's own account of its tool calls."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.reconcile.otlp import MalformedSpans, ToolSpans
from shepdog_sidecar.record.chain import args_sha256
from shepdog_sidecar.text import read_text

# The file is held whole, as an OTLP export is one JSON value.
MAX_TRACE_BYTES = 512 * 1024 * 1024

_FORMS = 'Give JSON Lines of {"name": ..., "arguments": ...}, or OTLP JSON.'
_NOT_BLANK = re.compile(r"\S")
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True)
class TraceCall:
    name: str
    # None when the trace does not give the arguments.
    args_sha256: str | None
    # The line on which the call's JSON value starts.
    line: int
    span_id: str | None = None


def read_trace(path: Path) -> list[TraceCall]:
    calls: list[TraceCall] = []
    spans = ToolSpans()
    for line, value in _values(path):
        where = f"{path}, line {line}"
        try:
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, dict) and "resourceSpans" in entry:
                    calls += [TraceCall(name, digest, line, span) for name, digest, span in spans.read(entry)]
                else:
                    calls.append(_call(entry, line, where))
        except MalformedSpans as error:
            raise UsageError(f"{where}: {error}", "Export the spans as OTLP JSON.") from None
        except RecursionError:
            raise UsageError(f"{where}: the arguments are nested too deeply", "Give args_sha256.") from None
    return calls


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    text = read_text(path, MAX_TRACE_BYTES)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, counted, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            # A line that stops short is noticed only on the next, so both places are named.
            detail = f"{error.msg} at line {error.lineno}, column {error.colno}"
            raise UsageError(f"{path}, line {line}: not JSON ({detail})", _FORMS) from None
        except _RepeatedKey as error:
            raise UsageError(f"{path}, line {line}: the key {error} is repeated", "Give it once.") from None
        except (ValueError, RecursionError):
            raise UsageError(f"{path}, line {line}: a value is too long or too deep", _FORMS) from None
        yield line, value


class _RepeatedKey(Exception):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key given twice, a person could read one call in the trace while we check another."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise _RepeatedKey(json.dumps(key[:80]))
        found[key] = value
    return found


def _call(entry: object, line: int, where: str) -> TraceCall:
    if not isinstance(entry, dict):
        raise UsageError(f"{where}: a call must be a JSON object", _FORMS)
    name, digest = entry.get("name"), entry.get("args_sha256")
    if not (isinstance(name, str) and name):
        raise UsageError(f'{where}: a call needs a "name" that is a string', _FORMS)
    if digest is not None and not (isinstance(digest, str) and _SHA256.fullmatch(digest)):
        raise UsageError(f'{where}: "args_sha256" is not 64 hex digits', 'Mend it, or give "arguments".')
    # What a person reads in the trace is the arguments, so they outrank a hash beside them.
    if entry.get("arguments") is not None or (digest is None and "arguments" in entry):
        return TraceCall(name, args_sha256(entry["arguments"]), line)
    if digest is None:
        raise UsageError(f'{where}: a call needs "arguments" or "args_sha256"', "For none, give {}.")
    return TraceCall(name, digest.lower(), line)
