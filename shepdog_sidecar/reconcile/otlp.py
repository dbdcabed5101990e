"""The tool calls in OTLP JSON, by OpenTelemetry's GenAI conventions."""

from collections.abc import Iterator
from typing import Any

from shepdog_sidecar.record.chain import args_sha256

_OPERATION = "gen_ai.operation.name"
_EXECUTE = "execute_tool"
_NAME = "gen_ai.tool.name"
_ARGUMENTS = "gen_ai.tool.call.arguments"


class MalformedSpans(Exception):
    """The message says what is wrong."""


class ToolSpans:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str, str, str | None]] = set()

    def read(self, export: dict[str, Any]) -> Iterator[tuple[str, str | None, str | None]]:
        """The name, argument hash and span id of each tool span that has not been read before."""
        for resource in _objects(export, "resourceSpans"):
            for scope in _objects(resource, "scopeSpans"):
                for span in _objects(scope, "spans"):
                    if call := _call(span):
                        span_id = str(span.get("spanId") or "")
                        # An exporter that retries writes a span twice.
                        identity = (str(span.get("traceId")), span_id, *call)
                        if not span_id or identity not in self._seen:
                            self._seen.add(identity)
                            yield *call, span_id or None


def _call(span: dict[str, Any]) -> tuple[str, str | None] | None:
    attributes = _pairs(span, "attributes")
    operation, name = _plain(attributes.get(_OPERATION)), _plain(attributes.get(_NAME))
    verb, _, titled = str(span.get("name", "")).partition(" ")
    if not (operation == _EXECUTE or (operation is None and (name or verb == _EXECUTE))):
        return None
    name = name or (titled if verb == _EXECUTE else None)
    if not (isinstance(name, str) and name):
        raise MalformedSpans(f"a tool span has no {_NAME}")
    arguments = _plain(attributes.get(_ARGUMENTS))
    return name, None if arguments is None else args_sha256(arguments)


def _objects(parent: object, key: str) -> list[dict[str, Any]]:
    found = (parent.get(key) or []) if isinstance(parent, dict) else None
    if not (isinstance(found, list) and all(isinstance(item, dict) for item in found)):
        raise MalformedSpans(f'"{key}" is not a list of objects')
    return found


def _pairs(parent: object, key: str) -> dict[str, object]:
    return {str(pair.get("key")): pair.get("value") for pair in _objects(parent, key)}


def _plain(value: object) -> object:
    """An `AnyValue` as the JSON value that it stands for."""
    try:
        match value:
            case {"stringValue": plain} | {"boolValue": plain} | {"bytesValue": plain}:
                return plain
            case {"intValue": str() | int() as number}:
                return int(number)
            case {"doubleValue": str() | int() | float() as number}:
                return float(number)
            case {"arrayValue": array}:
                return [_plain(item) for item in _objects(array, "values")]
            case {"kvlistValue": pairs}:
                return {key: _plain(item) for key, item in _pairs(pairs, "values").items()}
    except (ValueError, OverflowError):
        raise MalformedSpans("an attribute's number is malformed") from None
    if value is None or value == {}:
        return None
    raise MalformedSpans('an attribute\'s value is not of the form {"stringValue": ...}')
