"""The agent's own trace against the wire. `docs/reconcile.md` is the manual."""

from pathlib import Path

from shepdog_sidecar.reconcile.matching import Pair, match
from shepdog_sidecar.reconcile.result import Reconciliation
from shepdog_sidecar.reconcile.trace import TraceCall, read_trace
from shepdog_sidecar.reconcile.wire import WireCall, read_wire

__all__ = ["Pair", "Reconciliation", "TraceCall", "WireCall", "reconcile"]


def reconcile(record: Path, trace: Path, caller: str | None = None) -> Reconciliation:
    """`record` is a run's folder or a chain alone. Raises UsageError for a bad file or an unknown caller."""
    traced = read_trace(trace)
    wire = read_wire(record, caller)
    found = match(wire.calls, traced)
    return Reconciliation(
        verification=wire.verification,
        caller=caller,
        matched=found.matched,
        unchecked=found.unchecked,
        hidden=found.hidden,
        differing=found.differing,
        invented=found.invented,
        doubts=wire.doubts,
        notes=wire.notes,
    )
