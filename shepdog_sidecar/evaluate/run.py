"""Judging a stored run, in the one pass that verifies it. Nothing is written."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.answer.reading import read_answer
from shepdog_sidecar.claim import Reader, Recheck
from shepdog_sidecar.claim.contrast import beside
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.evaluate.checked import Checked
from shepdog_sidecar.evaluate.conversation import Conversation
from shepdog_sidecar.evaluate.judgement import Judgement
from shepdog_sidecar.evaluate.table import NO_CLAIM, Evidence, Facts, Finding, Ruling, Task, decide
from shepdog_sidecar.evaluate.traffic import Traffic
from shepdog_sidecar.record.chain import (
    ANSWER,
    COMMAND,
    MAX_LINE_BYTES,
    SCENARIO,
    SERVICE_RECORD,
    STDOUT,
    TASK,
    WIRE,
)
from shepdog_sidecar.record.events import Event, Seal, Start, parse, read_events
from shepdog_sidecar.record.reader import BadLine, read_line
from shepdog_sidecar.record.stored import bound_text
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.text import shown
from shepdog_sidecar.version import VERSION

if TYPE_CHECKING:
    from shepdog_sidecar.evaluate.audit import Audit
    from shepdog_sidecar.scenario.scenario import Scenario

__all__ = ["Evidence", "Judgement", "judge_run"]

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

    readers = _Readers(folder, start, reader, recheck)
    broken = _break(verification)
    gap = traffic.gap(verification) or reading.gap or (reading.audit.error if reading.audit else None)
    gap = gap or reading.checked.trouble
    facts = Facts(NO_CLAIM, None, broken, gap, traffic.killed(), traffic.bad_exit(), start.require_completion)
    facts = replace(facts, unanswered=traffic.unanswered)
    if reading.conversation:
        facts = replace(facts, task=reading.task_by([]))
        ruling = reading.conversation.rule(facts, readers.of_turn, answer, reading.checked.amend)
    elif answer is None:
        stdout, stored = (bound_text(folder, seal.files, name) for name in (STDOUT, ANSWER))
        ruling = _rule_output(reading, facts, stdout, stored, start.answer_from, readers.of_turn(0))
    else:
        ruling = _rule_output(reading, facts, answer, None, "stdout", readers.of_turn(0))
    decision, claim, task = ruling.decision, ruling.claim, ruling.task

    return Judgement(
        verdict=decision.verdict,
        row=decision.row,
        reason=decision.finding.reason,
        failure_mode=decision.finding.failure_mode,
        task_completed=None if broken or (gap and not ruling.completed) else ruling.completed,
        claim=replace(claim, quote=decision.finding.quote or claim.quote),
        answer_source=shown(ruling.source),
        unchecked=readers.unchecked,
        evidence=decision.finding.evidence,
        blame=decision.finding.blame,
        hints=(*ruling.hints, *_hints(decision.verdict, task, reading), *traffic.notices),
        verification=verification,
        run_id=start.run_id or folder.resolve().name,
        scenario=scenario.name if scenario else start.scenario or None,
        agent=start.caller,
        seed=start.seed,
        task=reading.task or (bound_text(folder, start.files, COMMAND) or "").strip(),
        totals=traffic.totals,
        start=start,
        turns=ruling.turns,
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
        self.conversation: Conversation | None = None
        self.checked = Checked(folder, Start())
        self.task = ""
        self.gap: Finding | None = None
        self._folder = folder
        self._scenario = scenario

    def visit(self, event: Event) -> None:
        if isinstance(event, Start) and not self.traffic.start:
            self._begin(event)
        self.traffic.see(event)
        self.checked.see(event)
        if self.audit:
            self.audit.see(event)
        if self.conversation:
            self.conversation.see(event)

    def task_by(self, messages: list[str]) -> Task | None:
        if self.audit is None:
            return None
        from shepdog_sidecar.evaluate.task import task_of

        return task_of(self.audit, messages, self.task)

    def _begin(self, start: Start) -> None:
        self.task = bound_text(self._folder, start.files, TASK) or ""
        audit_by = self._find_scenario(start)
        self.checked = Checked(self._folder, start, self._scenario.afterwards if self._scenario else None)
        if start.turns:
            self.conversation = Conversation(self._folder, start, self.task, self.audit, audit_by)

    def _find_scenario(self, start: Start) -> "Callable[[Scenario], Audit] | None":
        """Gives what makes further audits of this run."""
        source = bound_text(self._folder, start.files, SCENARIO)
        if source is None and start.scenario:
            self.gap = Finding("the record does not hold the scenario that it names")
        if source is None and self._scenario is None:
            return None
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
        if not (scenario := self._scenario or staged):
            return None
        self.task = self.task or (staged or scenario).draw(seed or 0).task
        self.audit = Audit(self._folder, scenario, staged, seed or 0)
        return partial(Audit, self._folder, staged=staged, seed=seed or 0)


# A report judges many runs of a few scenarios, and compiling one costs more than judging by it.
@lru_cache(maxsize=64)
def _staged(source: str) -> "Scenario":
    from shepdog_sidecar.scenario import load

    return load.parse(source, SCENARIO)


class _Readers:
    """A reader for each turn, since one that checks a stored reading holds only one. Stdout is turn 0."""

    def __init__(self, folder: Path, start: Start, given: Reader | None, recheck: bool) -> None:
        self._folder, self._start, self._given, self._recheck = folder, start, given, recheck
        self._made: list[Reader] = []

    @property
    def unchecked(self) -> str:
        return next(
            (each.unchecked for each in self._made if isinstance(each, Recheck) and each.unchecked), ""
        )

    def of_turn(self, turn: int) -> Reader:
        if self._given or not self._recheck:
            self._made.append(self._given or Reader("small" if self._start.reader == "small" else "auto"))
            return self._made[-1]
        try:
            record = json.loads((self._folder / SERVICE_RECORD).read_bytes())
            claim = record["turns"][turn - 1] if turn else record["claim"]
            name, outcome, quote = (str(claim[field]) for field in ("reader", "outcome", "quote"))
        except (OSError, ValueError, RecursionError, LookupError, TypeError):
            name, outcome, quote = "encoder", "", ""
        # The chain is what names the reader, and another release's reading binds nobody.
        outcome = outcome if self._start.version == VERSION else ""
        self._made.append(Recheck(self._start.reader or name, outcome, quote))
        return self._made[-1]


def _rule_output(
    reading: _Reading, facts: Facts, stdout: str | None, stored: str | None, answer_from: str, reader: Reader
) -> Ruling:
    found = read_answer(stdout or "", stored, answer_from, reading.task, reader)
    if reading.audit:
        found = replace(found, claim=beside(found.claim, reading.audit.scenario.good_message))
    task = reading.checked.amend(reading.task_by(list(found.messages)))
    if task and found.missing:
        task = replace(task, no_answer=Finding(shown(found.missing), task.evidence))
    if task and stdout is None:
        task = replace(task, doubt=Finding("the record does not hold the agent's output"))
    return Ruling.of(decide(replace(facts, claim=found.claim, task=task)), found.claim, found.source, task)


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
