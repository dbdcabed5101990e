"""A model's tool calls as actions. What came of each is what the agent reported to the model."""

import re
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from shepdog_sidecar.actions.action import Action
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.record.events import Http, ModelCall, ToolCall, ToolResult
from shepdog_sidecar.record.stored import Content, StoredExchange, ToolDetail, read_tool_details

# Between a tool's own name and what a client puts before it, as in `mcp__shop__refund`.
_PREFIX_END = re.compile(r"__|[./:]")
_KEPT = 10
# Past this many calls that await their results, the oldest is taken to have got none.
_MAX_OPEN = 256


def own_name(name: str) -> str:
    return _PREFIX_END.split(name)[-1] or name


@dataclass
class OpenCall:
    """A call that the model asked for, whose result it has not been told."""

    action: Action
    args_sha256: str | None
    # How many requests had been noted before it.
    noted_before: int
    # It was passed on to an MCP server, where we saw what really came of it.
    was_observed: bool = False
    # The last that was seen on the wire while it was open.
    meanwhile: list[Action] = field(default_factory=list)
    told: ToolResult | None = None
    told_at: int | None = None


class ToolCalls:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, stored arguments and results are not read."""
        self._folder = folder
        self._open: dict[tuple[int | None, int], OpenCall] = {}
        self._noted = 0
        self._last_noted: deque[Action] = deque(maxlen=_KEPT)

    def see(self, event: ModelCall) -> list[OpenCall]:
        """The calls that this line closes."""
        details = {(each.of, each.index): each for each in read_tool_details(self._folder, event)}
        closed = []
        for result in event.tool_results:
            if call := self._open.pop((result.of, result.index), None):
                detail = details.get((result.of, result.index), ToolDetail())
                call.told, call.told_at = result, event.seq
                call.action = _settled(call.action, result, event.seq, detail.result)
                closed.append(call)
        for index, asked in enumerate((*event.tool_calls, *event.server_tool_calls)):
            detail = details.get((event.seq, index), ToolDetail())
            call = OpenCall(_asked(event, index, asked, detail.arguments), asked.args_sha256, self._noted)
            if index >= len(event.tool_calls):
                closed.append(call)
            # An agent does not run the calls of a response that was cut.
            elif not event.truncated:
                self._open[event.seq, index] = call
        while len(self._open) > _MAX_OPEN:
            closed.append(self._open.pop(next(iter(self._open))))
        return [*map(self._with_meanwhile, closed)]

    def note(self, action: Action) -> None:
        """A request for the task, which one of the open calls may have made."""
        self._noted += 1
        self._last_noted.append(action)

    def _with_meanwhile(self, call: OpenCall) -> OpenCall:
        if count := self._noted - call.noted_before:
            call.meanwhile = [*self._last_noted][-count:]
        return call

    def named(self, action: Action) -> Action:
        """An MCP call with its tool's names: its own, and the model's for it."""
        if not action.operation.startswith("mcp:") or action.handshake or not isinstance(action.event, Http):
            return action
        name = action.operation.removeprefix("mcp:")
        hashes = {each.args_sha256 for each in action.event.mcp_calls if each.name == name}
        if "tools/call" not in (action.event.mcp_methods or ()):
            return action
        fitting = [
            each for each in self._open.values() if not each.was_observed and _is_for(each.action, name)
        ]
        for call in sorted(fitting, key=lambda each: each.args_sha256 not in hashes)[:1]:
            call.was_observed = True
            return replace(action, tool_names=(name, *call.action.tool_names))
        return replace(action, tool_names=(name,))

    def rest(self) -> list[OpenCall]:
        """Those whose result the model was never told."""
        rest, self._open = self._open, {}
        return [*map(self._with_meanwhile, rest.values())]


def _is_for(asked: Action, mcp_name: str) -> bool:
    """Providers allow fewer characters in a name than MCP does, so clients swap the separators."""
    given, own = (re.sub(r"[-./:]", "_", name) for name in (asked.tool_names[0], mcp_name))
    return given == own or given.endswith(f"_{own}")


def _asked(event: ModelCall, index: int, call: ToolCall, arguments: Content | None) -> Action:
    name = call.name or ""
    return Action(
        event,
        writes=writes_by_name(own_name(name)) is not False,
        effect=Effect.UNKNOWN,
        operation=f"tool:{name}",
        index=index,
        stored=StoredExchange(arguments=arguments or Content(), result=Content()),
        tool_names=(name, own_name(name)),
        reported=True,
    )


def _settled(action: Action, told: ToolResult, seq: int | None, result: Content | None) -> Action:
    assert action.stored
    effect = Effect.FAILED if told.failed else Effect.UNKNOWN if told.unclear else Effect.SUCCEEDED
    stored = replace(action.stored, result=result or Content())
    return replace(action, effect=effect, delivered=True, stored=stored, reported_at=seq)
