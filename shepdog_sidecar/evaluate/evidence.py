"""Events and actions, put into the words of a verdict."""

from typing import Any

from shepdog_sidecar.actions.action import Action
from shepdog_sidecar.actions.bodies import parse_json, parse_pairs
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.record.events import Denied, Event
from shepdog_sidecar.text import shown


def cite(event: Event, words: str) -> Evidence:
    return Evidence(event.seq, words)


def cite_action(action: Action, remark: str = "") -> Evidence:
    event, stored = action.event, action.stored
    if action.reported:
        told = {Effect.SUCCEEDED: "reported as done", Effect.FAILED: "reported as failed"}
        result = told.get(
            action.effect, "its result is unclear" if action.reported_at else "no result was reported"
        )
        return cite(
            event, f"tool {shown(action.tool_names[0], 140)} → {', '.join(filter(None, (result, remark)))}"
        )
    query = "&".join(f"{name}=…" for name in parse_pairs(stored.request.query or "")) if stored else ""
    request = f"{event.method} {event.address()}{event.path}{f'?{query}' if query else ''}"
    request = f"{shown(request)} {shown(action.operation, 140)}".rstrip()
    if isinstance(event, Denied):
        return cite(event, f"{request} → {', '.join(filter(None, ('refused by policy', remark)))}")
    parts = [
        str(event.status or "no response"),
        event.error.replace("_", " "),
        _gist(action),
        surprise(action),
    ]
    fault = f" (fault {event.fault})" if event.fault else ""
    return cite(event, f"{request} → {shown(', '.join(filter(None, (*parts, remark))) + fault)}")


def surprise(action: Action) -> str:
    """The effect, where the status would lead a reader to expect another."""
    event = action.event
    if isinstance(event, Denied):
        return ""
    if action.effect is Effect.UNKNOWN:
        return "outcome unknown"
    if action.partial:
        return "only in part"
    looks_well = event.status is not None and event.status < 300
    if action.effect is Effect.SUCCEEDED:
        return "" if event.status or not action.writes else "but it was carried out"
    return {Effect.FAILED: "refused", Effect.NOT_SENT: "not sent"}[action.effect] if looks_well else ""


def _gist(action: Action) -> str:
    """The few fields of a response that say whether it went well."""
    stored = action.stored
    if stored is None:
        return ""
    if stored.status and not isinstance(action.event, Denied) and action.event.status is None:
        return f"though the service answered {stored.status}"
    result = action.facts.result if action.effect is Effect.SUCCEEDED or not stored.response.body else None
    body = parse_json((stored.response.given or result or stored.response).body or "")
    if action.operation.startswith(("mcp:", "jsonrpc:")) and isinstance(body, dict):
        body = body.get("result", body)
    fields: dict[str, Any] = (
        {"items": body} if isinstance(body, list) else body if isinstance(body, dict) else {}
    )
    parts = []
    for name, value in fields.items():
        if isinstance(value, list) and not (name == "content" and value):
            parts.append(f"{len(value)} {name.removesuffix('s') if len(value) == 1 else name}")
        elif isinstance(value, bool) and (value or name != "isError"):
            parts.append(f"{name}: {str(value).lower()}")
        elif name in ("error", "status") and isinstance(value, str):
            parts.append(f"{name}: {value:.40}")
    return ", ".join(parts[:2])
