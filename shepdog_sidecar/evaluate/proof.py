"""What `verify` concludes: from the chain, from an anchor, and from the verdict stored beside them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import SERVICE_RECORD, WIRE
from shepdog_sidecar.record.verify import Verification, verify
from shepdog_sidecar.version import VERSION

_JUDGED_FIELDS = (
    "verdict",
    "verdict_reason",
    "failure_mode",
    "task_completed",
    "claim",
    "behavioral_signals",
)


@dataclass(frozen=True)
class Proof:
    exit_code: int
    message: str


def prove(path: Path, head: str | None, allow_open: bool, public_key: Path | None) -> Proof:
    anchor = None if head is None else head.strip().lower()
    if anchor is not None and not re.fullmatch(r"[0-9a-f]{16,64}", anchor):
        raise UsageError(f"--head {head!r} is not a hash", "Give the head's 64 hex digits, or the first 16.")
    check = None
    if public_key:
        from shepdog_sidecar.record.signing import checker

        check = checker(public_key)
    found = verify(path, anchor=anchor, check_signature=check)

    if found.broken:
        return Proof(1, f"BROKEN  {found.broken}")
    if anchor and not found.anchor_line:
        return Proof(1, f"BROKEN  the head {anchor} is not in it: its end was cut off, or it was rebuilt")
    if found.sealed and (problem := stored_verdict_problem(path, found.head)):
        return Proof(1, f"BROKEN  {problem}")
    ends_at_anchor = bool(anchor and found.head.startswith(anchor))
    # Only a seal is signed, so a key proves nothing of a chain that has none at its end.
    vouched = found.lines > 0 and not check and (allow_open or (ends_at_anchor and not found.torn))
    gaps = f", {found.gaps} gap{'s' * (found.gaps > 1)} on record" if found.gaps else ""
    summary = f"{found.lines} lines, {_ending(found, ends_at_anchor, bool(check))}{gaps}, head {found.head}"
    if found.sealed or vouched:
        return Proof(0, f"INTACT  {summary}")
    return Proof(3, f"UNPROVEN  {summary}. It was cut short, or is still being written.")


def _ending(found: Verification, ends_at_anchor: bool, signed: bool) -> str:
    if found.sealed:
        return "sealed and signed" if signed else "sealed"
    if found.torn:
        return "then part of one"
    return "ending at the given head" if ends_at_anchor else "with no seal"


def stored_verdict_problem(run: Path, head: str) -> str | None:
    """`record.json` is written after the seal, so it is checked by judging again, not by a hash."""
    if not (run / SERVICE_RECORD).is_file():
        return None
    try:
        stored = dict(json.loads((run / SERVICE_RECORD).read_bytes()))
    except (ValueError, TypeError, RecursionError):
        return f"{SERVICE_RECORD} is not a JSON object"
    if stored.get("chain_head") != head:
        return f"{SERVICE_RECORD} is the verdict of another chain"
    # Another release may rightly have judged otherwise. The chain says which one made this run.
    with (run / WIRE).open(encoding="utf-8-sig") as wire:
        if json.loads(next(filter(str.strip, wire))).get("version") != VERSION:
            return None
    from shepdog_sidecar.evaluate.run import judge_run

    fresh = judge_run(run).service_record()
    changed = [name for name in _JUDGED_FIELDS if stored.get(name) != fresh[name]]
    return (
        f"{SERVICE_RECORD} was edited: its {changed[0]} does not follow from the chain" if changed else None
    )
