"""The tool calls on a record, and the reasons why there may have been more."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.events import (
    Event,
    Http,
    ModelCall,
    Opaque,
    Outcome,
    Start,
    ToolCall,
    read_events,
)
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.text import printable

Source = Literal["model", "provider", "mcp"]

_SEPARATORS = "_-./:"
_CALLERS_SHOWN = 10


@dataclass(frozen=True)
class WireCall:
    name: str
    args_sha256: str
    source: Source
    # The record's line, counted from 1.
    line: int
    caller: str
    # False for a call that an honest trace may leave out.
    required: bool = True
    # The name under which the agent passed a model's call on to an MCP server.
    mcp_name: str | None = None


@dataclass(frozen=True)
class Wire:
    verification: Verification
    calls: list[WireCall]
    doubts: list[str]
    notes: list[str]


def read_wire(record: Path, caller: str | None) -> Wire:
    seen = _Collector(caller)
    verification = read_events(record, seen.visit)
    # Past a break the caller may well be there, and the break is the thing to report.
    if caller is not None and caller not in seen.callers and not verification.broken:
        raise UsageError(
            f"No line of {record} has the caller {printable(caller)}",
            f"Give one of: {printable(_listed(seen.callers))}." if seen.callers else "Check the record.",
        )
    return Wire(verification, seen.calls, list(_doubts(verification, seen)), list(_notes(verification, seen)))


class _Collector:
    def __init__(self, caller: str | None) -> None:
        self.calls: list[WireCall] = []
        self.callers: set[str] = set()
        self.flags: Counter[str] = Counter()
        # A run ends with a seal. A shared proxy's record is open for as long as it serves.
        self.is_run = False
        self._caller = caller
        self._line = 0
        # Places in `calls` of models' calls that no MCP call has repeated, by caller, hash and bare name.
        self._unrepeated: dict[tuple[str, str, str], deque[int]] = defaultdict(deque)

    def visit(self, event: Event) -> None:
        self._line += 1
        self.callers.add(event.caller)
        if isinstance(event, Start):
            self.is_run = event.runtime != "serve"
        if self._caller not in (None, event.caller):
            return
        if isinstance(event, ModelCall):
            self.flags.update(model=1, truncated=event.truncated, unparsed=event.unparsed)
            # An agent runs neither the provider's calls nor those of a response that was cut.
            self._add_all(event, event.tool_calls, "model", required=not event.truncated)
            self._add_all(event, event.server_tool_calls, "provider", required=False)
        elif isinstance(event, Http) and not isinstance(event, Outcome):
            self._add_all(event, event.mcp_calls, "mcp", required=True)
        elif isinstance(event, Opaque):
            self.flags["opaque"] += 1

    def _add_all(self, event: Event, calls: tuple[ToolCall, ...], source: Source, required: bool) -> None:
        for call in calls:
            if call.name is None or call.args_sha256 is None:
                self.flags["malformed"] += 1
            else:
                self._add(WireCall(call.name, call.args_sha256, source, self._line, event.caller, required))

    def _add(self, call: WireCall) -> None:
        if call.source == "model" and call.required:
            for name in _bare_names(call.name):
                self._unrepeated[call.caller, call.args_sha256, name].append(len(self.calls))
        elif call.source == "mcp":
            waiting = self._unrepeated.get((call.caller, call.args_sha256, _spelled(call.name)))
            while waiting and call.required:
                place = waiting.popleft()
                if self.calls[place].mcp_name is None:
                    self.calls[place] = replace(self.calls[place], mcp_name=call.name)
                    call = replace(call, required=False)
        self.calls.append(call)


def _spelled(name: str) -> str:
    """Providers allow fewer characters in a tool's name than MCP does, so clients swap the separators."""
    return name.translate(dict.fromkeys(map(ord, _SEPARATORS), "_"))


def _bare_names(name: str) -> list[str]:
    """A name, and what is left of it after each prefix such as `mcp__github__`."""
    name = _spelled(name)
    return [name, *(name[at + 1 :] for at, character in enumerate(name) if character == "_")]


def _doubts(verification: Verification, seen: _Collector) -> Iterator[str]:
    if verification.broken:
        yield f"The record is broken at {verification.broken}. Only the lines before it were compared."
    elif verification.torn:
        yield "The record stops in the middle of a line."
    elif not verification.lines:
        yield "The record is empty."
    elif seen.is_run and not verification.sealed:
        yield "The run's record has no seal, so its end may be missing."
    counts = {
        "Gaps in the record": verification.gaps,
        "Model responses that were cut short": seen.flags["truncated"],
        "Model responses that could not be parsed": seen.flags["unparsed"],
        "Calls on the record with no name or hash": seen.flags["malformed"],
        "Unread connections, with no model response read": 0 if seen.flags["model"] else seen.flags["opaque"],
    }
    yield from (f"{what}: {number}." for what, number in counts.items() if number)


def _notes(verification: Verification, seen: _Collector) -> Iterator[str]:
    if verification.lines and not (verification.sealed or verification.broken or seen.is_run):
        yield "The record is still open: it was compared as far as it goes."
    if seen.flags["model"] and (opaque := seen.flags["opaque"]):
        yield f"Connections that were relayed unread, and so not compared: {opaque}."
    if len(callers := {call.caller for call in seen.calls}) > 1:
        yield f"The calls of several callers were compared ({_listed(callers)}). Choose one with --caller."


def _listed(callers: set[str]) -> str:
    names = sorted(callers)
    return ", ".join(names[:_CALLERS_SHOWN]) + (", ..." if len(names) > _CALLERS_SHOWN else "")
