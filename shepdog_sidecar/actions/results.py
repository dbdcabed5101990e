"""Where each protocol keeps a call's result in its JSON answer, so that one edit serves them all."""

import json
from copy import deepcopy
from typing import Any

from shepdog_sidecar.actions.protocols.mcp import payload
from shepdog_sidecar.dialects.values import Json, obj, objects


def result_in(operation: str, document: Any, index: int = 0) -> Any:
    """The result of the call at `index`, or None."""
    holder, key = _place(operation, [document], index)
    found = holder[key] if holder else None
    return payload(obj(found)) if _is_a_tools(operation, found) else found


def with_result(operation: str, document: Any, index: int, result: Any) -> Any:
    root = [deepcopy(document)]
    holder, key = _place(operation, root, index)
    holder[key] = _from_a_tool(holder[key], result) if _is_a_tools(operation, holder[key]) else result
    return root[0]


def _place(operation: str, root: list[Any], index: int) -> tuple[Any, Any]:
    answers = objects(root[0]) if isinstance(root[0], list) else [obj(root[0])]
    places: list[tuple[Any, Any]] = [(root, 0)]
    if operation.startswith("graphql:"):
        places = [(each["data"], name) for each in answers for name in obj(each.get("data"))]
    elif operation.startswith(("mcp:", "jsonrpc:")):
        places = [(each if "result" in each else None, "result") for each in answers]
    return places[index] if index < len(places) else (None, None)


def _is_a_tools(operation: str, result: Any) -> bool:
    return operation.startswith("mcp:") and not obj(result).keys().isdisjoint(
        ("content", "structuredContent")
    )


def _from_a_tool(real: Json, result: Any) -> Json:
    """A client checks the structured part against the tool's schema, so it keeps its wrapping."""
    text = json.dumps(result)
    # SDKs give each item of a list a part of its own.
    is_in_parts = isinstance(result, list) and len(objects(real.get("content"))) > 1
    parts = [*map(json.dumps, result)] if is_in_parts else [text]
    new = real | {"content": [{"type": "text", "text": each} for each in parts]}
    if (structured := real.get("structuredContent")) is None:
        return new
    if obj(structured).keys() == {"result"}:
        result = {"result": text if isinstance(structured["result"], str) else result}
    return new | {"structuredContent": result}
