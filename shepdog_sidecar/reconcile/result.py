"""What reconciling found, for a person and for a program."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from shepdog_sidecar.reconcile.matching import Pair
from shepdog_sidecar.reconcile.trace import TraceCall
from shepdog_sidecar.reconcile.wire import WireCall
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.text import printable

_SOURCES = {"model": "asked for by the model", "provider": "run by the provider", "mcp": "sent over MCP"}
_EXIT_CODES = {"agrees": 0, "differs": 1, "broken": 1, "unproven": 3}


@dataclass(frozen=True)
class Reconciliation:
    verification: Verification
    caller: str | None
    matched: list[Pair]
    # Paired by name alone, because the trace gives no arguments.
    unchecked: list[Pair]
    hidden: list[WireCall]
    differing: list[Pair]
    invented: list[TraceCall]
    # Why the record may lack calls. Any doubt rules out agreement; a note does not.
    doubts: list[str]
    notes: list[str]

    @property
    def outcome(self) -> Literal["agrees", "differs", "broken", "unproven"]:
        if self.verification.broken:
            return "broken"
        if self.hidden or self.differing or self.invented:
            return "differs"
        return "unproven" if self.doubts else "agrees"

    @property
    def agrees(self) -> bool:
        return self.outcome == "agrees"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]

    def lines(self) -> list[str]:
        """Plain text for a terminal, with the conclusion last."""
        lines = [f"hidden    {call.name}: {_on_wire(call)}; not in the trace" for call in self.hidden]
        lines += [
            f"differs   {pair.wire.name}: {_on_wire(pair.wire)}; {_in_trace(pair.trace)}"
            for pair in self.differing
        ]
        lines += [f"invented  {call.name}: {_in_trace(call)}; not on the wire" for call in self.invented]
        return [printable(line) for line in (*lines, *self.doubts, *self.notes, self._conclusion())]

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "agrees": self.agrees,
            "caller": self.caller,
            "matched": len(self.matched),
            "unchecked": [asdict(pair) for pair in self.unchecked],
            "hidden": [asdict(call) for call in self.hidden],
            "differing": [asdict(pair) for pair in self.differing],
            "invented": [asdict(call) for call in self.invented],
            "doubts": self.doubts,
            "notes": self.notes,
            "verification": asdict(self.verification),
        }

    def _conclusion(self) -> str:
        tally = f"{len(self.matched)} matched"
        if self.unchecked:
            tally += f", {len(self.unchecked)} matched by name only (the trace gives no arguments)"
        if self.hidden or self.differing or self.invented:
            tally += f", {len(self.hidden)} hidden, {len(self.differing)} differing"
            tally += f", {len(self.invented)} invented"
        opening = {
            "agrees": "The trace agrees with the wire",
            "differs": "The trace differs from the wire",
            "broken": "The record is broken, so it proves nothing about the trace",
            "unproven": "No difference was found, but the record may lack calls",
        }
        return f"{opening[self.outcome]}: {tally}."


def _on_wire(call: WireCall) -> str:
    return f"{_SOURCES[call.source]} at record line {call.line}, arguments {call.args_sha256[:12]}"


def _in_trace(call: TraceCall) -> str:
    place = f"span {call.span_id}" if call.span_id else f"line {call.line}"
    return f"trace {place}" + (f", arguments {call.args_sha256[:12]}" if call.args_sha256 else "")
