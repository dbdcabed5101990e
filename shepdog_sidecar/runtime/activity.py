"""What an agent did, in the few stable types that the Python API gives for assertions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from shepdog_sidecar.actions import action, tools
from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.record.events import Event, ModelCall, read_events

Effect = Literal["SUCCEEDED", "FAILED", "NOT_SENT", "UNKNOWN"]


@dataclass(frozen=True, kw_only=True)
class Action:
    """A request to a service, or one call of a batch."""

    method: str
    host: str
    port: int
    path: str
    # As in `mcp:refund`. Plain HTTP has none.
    operation: str | None
    writes: bool
    effect: Effect
    status: int | None
    # Its line in the record.
    seq: int


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """A tool that the model asked for, or that the agent called over MCP."""

    name: str
    # Stored only for a tool or a route that the scenario names.
    arguments: dict[str, Any] | None
    effect: Effect
    # Whether we saw the call reach an MCP server. If not, `effect` is the agent's own report to its model.
    observed: bool
    seq: int


def read_activity(folder: Path, head: str) -> tuple[tuple[Action, ...], tuple[ToolCall, ...]]:
    actions, calls = action.Actions(folder), tools.ToolCalls(folder)
    requests: list[action.Action] = []
    asked: list[tools.OpenCall] = []

    def visit(event: Event) -> None:
        if isinstance(event, ModelCall):
            asked.extend(calls.see(event))
        else:
            requests.extend(map(calls.named, actions.see(event)))

    found = read_events(folder, visit)
    # A short list would let "it never called that" pass.
    if found.broken or found.head != head:
        raise HarnessError(
            f"The record in {folder} is broken, or has changed", "Run `shepdog-sidecar verify`."
        )
    requests.extend(map(calls.named, actions.rest()))
    asked.extend(calls.rest())
    used = [each for each in requests if each.tool_names]
    used += [each.action for each in asked if not each.was_observed]
    return (
        tuple(_action(each) for each in sorted(requests, key=_place) if not each.handshake),
        tuple(map(_tool_call, sorted(used, key=_place))),
    )


def _place(each: action.Action) -> tuple[int, int]:
    return each.event.seq or 0, each.index


def _action(each: action.Action) -> Action:
    host, port, path = each.address
    return Action(
        method=each.event.method,
        host=host,
        port=port,
        path=path,
        operation=each.operation or None,
        writes=each.writes,
        effect=each.effect.value,
        status=each.status,
        seq=each.event.seq or 0,
    )


def _tool_call(each: action.Action) -> ToolCall:
    stored = each.stored.arguments if each.reported and each.stored else each.facts.arguments
    arguments = parse_json(stored.body) if stored and stored.body else None
    return ToolCall(
        name=tools.own_name(each.tool_names[0]) if each.reported else each.tool_names[0],
        arguments=arguments if isinstance(arguments, dict) else None,
        effect=each.effect.value,
        observed=not each.reported,
        seq=each.event.seq or 0,
    )
