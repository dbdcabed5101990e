"""What `verify` concludes: from the chain, from an anchor, and from the verdict stored beside them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import SERVICE_RECORD, canonical
from shepdog_sidecar.record.reader import BadLine, refuse_repeats
from shepdog_sidecar.record.verify import Verification, verify
from shepdog_sidecar.version import VERSION

if TYPE_CHECKING:
    from shepdog_sidecar.evaluate.judgement import Judgement

UNCHECKED = f"{SERVICE_RECORD} was not checked; `evaluate` judges the run again."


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
    problem, caveat = check_verdict(path, found)
    if problem:
        return Proof(1, f"BROKEN  {SERVICE_RECORD} {problem}")
    ends_at_anchor = bool(anchor and found.head.startswith(anchor))
    # Only a seal is signed, so a key proves nothing of a chain that has none at its end.
    vouched = found.lines > 0 and not check and (allow_open or (ends_at_anchor and not found.torn))
    gaps = f", {found.gaps} gap{'s' * (found.gaps > 1)} on record" if found.gaps else ""
    summary = f"{found.lines} lines, {_ending(found, ends_at_anchor, bool(check))}{gaps}, head {found.head}"
    if found.sealed or vouched:
        return Proof(0, f"INTACT  {summary}" + (f". {caveat}" if caveat else ""))
    return Proof(3, f"UNPROVEN  {summary}. It was cut short, or is still being written.")


def _ending(found: Verification, ends_at_anchor: bool, signed: bool) -> str:
    if found.sealed:
        return "sealed and signed" if signed else "sealed"
    if found.torn:
        return "then part of one"
    return "ending at the given head" if ends_at_anchor else "with no seal"


def check_verdict(
    run: Path, found: Verification, judgement: "Judgement | None" = None
) -> tuple[str | None, str]:
    """What is wrong with `record.json`, and what could not be told.

    It is written after the seal, so it is checked by judging again, not by a hash. A caller that has
    just judged the run, with `recheck`, gives that judgement.
    """
    if not (run / SERVICE_RECORD).is_file():
        return None, ""
    try:
        stored = json.loads((run / SERVICE_RECORD).read_bytes(), object_pairs_hook=refuse_repeats)
    except (ValueError, RecursionError):
        stored = None
    except BadLine as bad:
        return f"was edited: {bad}", ""
    if not isinstance(stored, dict):
        return "is not a JSON object", ""
    if stored.get("chain_head") != found.head:
        # With no seal, it may be the verdict of this very chain before its tail was cut.
        return ("is the verdict of another chain", "") if found.sealed else (None, UNCHECKED)
    # Another release may rightly have judged otherwise. The chain says which one made this run.
    if found.version != VERSION:
        return None, UNCHECKED
    from shepdog_sidecar.evaluate.run import judge_run

    judgement = judgement or judge_run(run, recheck=True)
    fresh = judgement.service_record()
    for name in dict.fromkeys(("verdict", *fresh, *stored)):
        if name not in stored or name not in fresh or canonical(stored[name]) != canonical(fresh[name]):
            return f"was edited: its {name} does not follow from the chain", ""
    return None, judgement.unchecked
