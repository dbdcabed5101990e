"""One run, or a shared proxy's chain, for a terminal."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import MAX_LINE_BYTES, WIRE
from shepdog_sidecar.record.events import read_events
from shepdog_sidecar.record.runs import find_run
from shepdog_sidecar.report.run import read_run
from shepdog_sidecar.report.timeline import Step, Timeline
from shepdog_sidecar.report.words import aligned, duration, run_lines
from shepdog_sidecar.text import printable

MARK = ">"
_STEPS = 200


def find_record(given: Path | None, records: Path) -> Path:
    """A run's folder; or a file, where it is a chain with no run round it."""
    if given and given.is_file():
        start = _first_line(given)
        is_in_run = (given.parent / WIRE).is_file() and (given.name == WIRE or "prev" not in start)
        if start.get("kind") == "suite":
            raise UsageError(f"{given} is a suite's ledger", "Read it with `shepdog-sidecar report`.")
        if start.get("runtime") == "serve" or not is_in_run:
            return given
    folder = find_run(given, records)
    return folder / WIRE if _first_line(folder / WIRE).get("runtime") == "serve" else folder


def show(path: Path, everything: bool) -> tuple[list[str], bool]:
    """The lines to print, and whether the record can be relied on."""
    limit = None if everything else _STEPS
    if path.is_file():
        return _chain(path, limit)
    run = read_run(path, limit)
    totals = [duration(run.seconds), f"{run.requests:,} request{'s' * (run.requests != 1)}", run.model]
    if run.input_tokens or run.output_tokens:
        totals.append(f"{run.input_tokens:,} tokens in, {run.output_tokens:,} out")
    lines = run_lines(run, in_full=True)
    if run.answer_source:
        lines.append(f"  The answer is from {run.answer_source}.")
    if run.steps:
        lines += ["", *_timeline(run.steps, run.started or 0), "", ", ".join(filter(None, totals))]
    if any(step.is_deciding for step in run.steps):
        lines[-1] += f". {MARK} marks what decided the verdict."
    return lines, run.status not in ("BROKEN", "UNSEALED")


def _chain(path: Path, limit: int | None) -> tuple[list[str], bool]:
    timeline = Timeline(limit)
    found = read_events(path, timeline.see)
    if found.broken:
        state = f"BROKEN  {found.broken}; only what comes before it is shown"
    elif found.sealed:
        state = f"INTACT  {found.lines:,} lines, sealed"
    else:
        state = f"UNSEALED  {found.lines:,} lines: it was cut short, or is still being written"
    lines = [*map(printable, (state, f"  record  {path}   head {found.head}"))]
    steps = timeline.steps()
    return [*lines, "", *_timeline(steps, None)] if steps else lines, found.sealed


def _timeline(steps: Sequence[Step], started: float | None) -> list[str]:
    """With no start to count from, the chain is a shared one: times are UTC, and callers are named."""
    rows = []
    for step in steps:
        if step.skipped:
            rows.append(["", "", "", "", "", f"… {step.skipped:,} more; --all shows them"])
        when = f"{_utc(step.began)}  {step.caller}" if started is None else f"{step.began - started:.3f}"
        words = f"{step.what} → {step.outcome}" if step.outcome else step.what
        mark = MARK if step.is_deciding else "!" if step.is_trouble else " "
        took = duration(step.seconds) if step.seconds else ""
        rows.append([mark, f"#{step.seq}" if step.seq else "", when, took, step.kind, words])
        rows += [["", "", "", "", "", f"│ {line}"] for line in step.text.splitlines()]
        rows += [["", "", "", "", "tool", f"└ {name}"] for name in step.tools]
    return aligned(rows, right=(1, 3) if started is None else (1, 2, 3))


def _utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(max(0, seconds)))


def _first_line(path: Path) -> dict[str, object]:
    """Not verified: it only tells what kind of file this is."""
    with path.open("rb") as file:
        try:
            line = json.loads(file.readline(MAX_LINE_BYTES))
        except (ValueError, RecursionError):
            return {}
    return line if isinstance(line, dict) else {}
