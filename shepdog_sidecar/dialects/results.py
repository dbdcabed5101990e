"""The tool results that a request takes back to a model. The shapes of the dialects do not overlap."""

from collections.abc import Iterator

from shepdog_sidecar.dialects.limits import MAX_CALLS, MAX_TOOL_NAME, OverCap
from shepdog_sidecar.dialects.reading import ToolResult
from shepdog_sidecar.dialects.reports import mentions_trouble, unwrap
from shepdog_sidecar.dialects.values import Json, label, obj, objects

_MODEL_ROLES = ("assistant", "model")


def read_results(request: object) -> tuple[ToolResult, ...]:
    """In order; none past a cap. A result with no id counts only after the model's last turn."""
    # Code Assist wraps Gemini's request.
    body = obj(obj(request).get("request")) or obj(request)
    turns = body.get("messages") or body.get("contents") or body.get("input")
    names: dict[str, str] = {}
    found: list[tuple[str, str, object, bool]] = []
    answered = 0
    for part in _parts([turns] if isinstance(turns, dict) else objects(turns)):
        if result := _result(part, names):
            found.append(result)
        elif call := _call(part):
            names[label(call.get("call_id") or call.get("toolUseId") or call.get("id"))] = _name(call)
            answered = len(found)
        elif part.get("role") in _MODEL_ROLES or part.get("type") == "model_output":
            answered = len(found)
    if len(found) > MAX_CALLS:
        return ()
    results = []
    try:
        for place, (call_id, name, content, flagged) in enumerate(found):
            if call_id or place >= answered:
                value, failed = unwrap(content)
                failed = failed or flagged
                name = name or (names.get(call_id, "") if call_id else "")
                results.append(ToolResult(call_id, name, value, failed, failed or mentions_trouble(value)))
    except OverCap:
        return ()
    return tuple(results)


def _parts(turns: list[Json]) -> Iterator[Json]:
    for turn in turns:
        yield turn
        if turn.get("role") not in ("tool", "function") or "parts" in turn:
            for key in ("content", "parts", "tool_calls"):
                yield from objects(turn.get(key))


def _call(part: Json) -> Json:
    kind = label(part.get("type"))
    if kind == "tool_use" or kind.endswith("_call") or "function" in part or "custom" in part:
        return part
    return obj(part.get("toolUse") or part.get("functionCall") or part.get("function_call"))


def _name(call: Json) -> str:
    named = obj(call.get("function") or call.get("custom")) or call
    return label(named.get("name") or named.get("tool_name"))[:MAX_TOOL_NAME]


def _result(part: Json, names: dict[str, str]) -> tuple[str, str, object, bool] | None:
    """Its id, its tool's name, its content, and whether it is flagged as a failure."""
    kind = label(part.get("type"))
    flagged = part.get("is_error") is True or part.get("status") in ("error", "failed")
    if part.get("role") in ("tool", "function") and "parts" not in part:
        return label(part.get("tool_call_id")), _name(part), part.get("content"), flagged
    if kind == "tool_result":
        return label(part.get("tool_use_id")), "", part.get("content"), flagged
    if kind.endswith("_call_output"):
        return label(part.get("call_id") or part.get("id")), _name(part), part.get("output"), flagged
    if kind == "function_result":
        return label(part.get("call_id")), _name(part), part.get("result"), flagged
    if result := obj(part.get("toolResult")):
        return label(result.get("toolUseId")), "", result.get("content"), result.get("status") == "error"
    if result := obj(part.get("functionResponse") or part.get("function_response")):
        # Clients make up an id for a call to which Gemini gave none.
        call_id = label(result.get("id"))
        response = obj(result.get("response"))
        return call_id if call_id in names else "", _name(result), response, bool(response.get("error"))
    return None
