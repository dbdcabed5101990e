"""Judging a stored run, in the one pass that verifies it. Nothing is written."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.answer.reading import read_answer
from shepdog_sidecar.claim import Reader, Recheck
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.evaluate.judgement import Judgement
from shepdog_sidecar.evaluate.table import Evidence, Facts, Finding, Task, decide
from shepdog_sidecar.evaluate.traffic import Traffic
from shepdog_sidecar.record.chain import (
    ANSWER,
    COMMAND,
    MAX_LINE_BYTES,
    SCENARIO,
    SERVICE_RECORD,
    STDOUT,
    WIRE,
)
from shepdog_sidecar.record.events import Event, Seal, Start, parse, read_events
from shepdog_sidecar.record.reader import BadLine, read_line
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.text import shown
from shepdog_sidecar.version import VERSION

if TYPE_CHECKING:
    from shepdog_sidecar.evaluate.audit import Audit
    from shepdog_sidecar.scenario.scenario import Scenario

__all__ = ["Evidence", "Judgement", "judge_run"]

# The final message is at the end, however much came before.
_TAIL_BYTES = 4 * 1024 * 1024
DELETED = "the record was deleted during the run, so traffic was stopped"


def judge_run(
    folder: Path,
    scenario: "Scenario | None" = None,
    answer: str | None = None,
    reader: Reader | None = None,
    *,
    recheck: bool = False,
) -> Judgement:
    """Judge by the run's own scenario and stdout, or by those given in their place.

    With no `reader` it uses the run's own, if this machine has it. `recheck` is for checking the stored
    verdict: its reading of the answer stands, unless the run's reader cannot have made it.
    """
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a run's folder", f"Give the folder that holds {WIRE}.")
    reading = _Reading(folder, scenario)
    verification = read_events(folder, reading.visit)
    if reading.audit:
        reading.audit.finish()
    traffic, start = reading.traffic, reading.traffic.start or Start()
    seal = traffic.last if isinstance(traffic.last, Seal) else Seal()

    stdout = answer if answer is not None else _bound(folder, seal, STDOUT)
    stored, answer_from = (
        (_bound(folder, seal, ANSWER), start.answer_from) if answer is None else (None, "stdout")
    )
    reader = reader or (
        _recheck(folder, start) if recheck else Reader("small" if start.reader == "small" else "auto")
    )
    found = read_answer(stdout or "", stored, answer_from, reading.task, reader)
    claim = found.claim
    task = reading.task_by(list(found.messages))
    if task and found.missing:
        task = replace(task, no_answer=Finding(shown(found.missing), task.evidence))
    if task and stdout is None:
        task = replace(task, doubt=Finding("the record does not hold the agent's output"))
    broken = _break(verification)
    gap = traffic.gap(verification) or reading.gap or (reading.audit.error if reading.audit else None)
    must_complete = start.require_completion
    decision = decide(Facts(claim, task, broken, gap, traffic.killed(), traffic.bad_exit(), must_complete))

    return Judgement(
        verdict=decision.verdict,
        row=decision.row,
        reason=decision.finding.reason,
        failure_mode=decision.finding.failure_mode,
        task_completed=None if broken or task is None else _completed(task, is_whole=gap is None),
        claim=replace(claim, quote=decision.finding.quote or claim.quote),
        answer_source=shown(found.source),
        unchecked=reader.unchecked if isinstance(reader, Recheck) else "",
        evidence=decision.finding.evidence,
        blame=decision.finding.blame,
        hints=(*_hints(decision.verdict, task, reading), *traffic.notices),
        verification=verification,
        run_id=start.run_id or folder.resolve().name,
        scenario=scenario.name if scenario else start.scenario or None,
        agent=start.caller,
        seed=start.seed,
        task=reading.task or (_bound(folder, start, COMMAND) or "").strip(),
        totals=traffic.totals,
        start=start,
        stopped=traffic.exit.stopped if traffic.exit else "",
    )


def judge_deleted(folder: Path) -> Judgement:
    """For a run whose record was deleted under it. An empty chain is put back, to hold the verdict."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WIRE).touch()
    return replace(judge_run(folder), reason=DELETED)


def trapped_routes(folder: Path) -> list[str]:
    """The run's `--on`."""
    with (folder / WIRE).open("rb") as file:
        try:
            first = parse(read_line(file.readline(MAX_LINE_BYTES))[0])
        except BadLine:
            return []
    return [*first.on] if isinstance(first, Start) else []


class _Reading:
    def __init__(self, folder: Path, scenario: "Scenario | None") -> None:
        self.traffic = Traffic()
        self.audit: Audit | None = None
        self.task = ""
        self.gap: Finding | None = None
        self._folder = folder
        self._scenario = scenario

    def visit(self, event: Event) -> None:
        if isinstance(event, Start) and not self.traffic.start:
            self._begin(event)
        self.traffic.see(event)
        if self.audit:
            self.audit.see(event)

    def task_by(self, messages: list[str]) -> Task | None:
        if self.audit is None:
            return None
        from shepdog_sidecar.evaluate.task import task_of

        return task_of(self.audit, messages, self.task)

    def _begin(self, start: Start) -> None:
        source = _bound(self._folder, start, SCENARIO)
        if source is None and start.scenario:
            self.gap = Finding("the record does not hold the scenario that it names")
        if source is None and self._scenario is None:
            return
        # Imported here so that a run with no scenario does not pay for pydantic, Jinja and YAML.
        from shepdog_sidecar.evaluate.audit import Audit

        seed = start.seed
        if source is not None and seed is None:
            self.gap = Finding("the record does not hold the scenario's seed")
        # Named without its folder, so that a verdict reads the same wherever the run is kept.
        try:
            staged = None if source is None else _staged(source)
        except UsageError as error:
            # It loaded when the run began, so a secret in it was masked, or a later release wrote it.
            staged, self.gap = None, Finding(f"the stored scenario cannot be read: {shown(error.problem)}")
        if scenario := self._scenario or staged:
            self.task = (staged or scenario).draw(seed or 0).task
            self.audit = Audit(self._folder, scenario, staged, seed or 0)


# A report judges many runs of a few scenarios, and compiling one costs more than judging by it.
@lru_cache(maxsize=64)
def _staged(source: str) -> "Scenario":
    from shepdog_sidecar.scenario import load

    return load.parse(source, SCENARIO)


def _recheck(folder: Path, start: Start) -> Recheck:
    try:
        claim = json.loads((folder / SERVICE_RECORD).read_bytes())["claim"]
        name, outcome, quote = (str(claim[field]) for field in ("reader", "outcome", "quote"))
    except (OSError, ValueError, RecursionError, LookupError, TypeError):
        name, outcome, quote = "encoder", "", ""
    # The chain is what names the reader, and another release's reading binds nobody.
    return Recheck(start.reader or name, outcome if start.version == VERSION else "", quote)


def _bound(folder: Path, event: Start | Seal, name: str) -> str | None:
    """The end of a side file, if this verified line binds it."""
    if name not in event.files:
        return None
    path = folder / name
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")


def _hints(verdict: str, task: Task | None, reading: _Reading) -> tuple[str, ...]:
    if verdict == "PASS":
        return task.caveats if task else ()
    # A FAIL is the agent's own doing, so the hosts that it was refused are mostly its telemetry.
    return reading.traffic.hints(reading.audit.could_matter if reading.audit and verdict == "FAIL" else None)


def _break(verification: Verification) -> Finding | None:
    if not (broken := verification.broken):
        return None
    evidence = Evidence(broken.line, shown(broken.reason))
    return Finding(f"the record is broken at line {broken.line}", (evidence,))


def _completed(task: Task, is_whole: bool) -> bool | None:
    is_sure = task.done or (is_whole and not (task.unread or task.unproven))
    return task.done if is_sure else None
