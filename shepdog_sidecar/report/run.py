"""One run as a report knows it. Its chain is verified and judged again; `record.json` is only compared."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shepdog_sidecar.errors import ShepdogError
from shepdog_sidecar.evaluate.judgement import Judgement
from shepdog_sidecar.evaluate.lines import mapping, shown, text, whole
from shepdog_sidecar.evaluate.proof import check_verdict
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.record.chain import SCENARIO, SERVICE_RECORD, WIRE, Line
from shepdog_sidecar.record.reader import BadLine, read_exchange
from shepdog_sidecar.record.verify import verify
from shepdog_sidecar.report.reproduce import run_command, stored_command
from shepdog_sidecar.report.timeline import Step, Timeline
from shepdog_sidecar.text import printable

# A verdict; or a record that cannot bear one; or, for a suite's trial, why there is no record.
Status = Literal["FAIL", "BROKEN", "ANOMALY", "UNSEALED", "UNKNOWN", "ERROR", "MISSING", "PASS"]

_MAX_TEXT = 1500
_MAX_BODIES = 3
# The rows of the verdict table where the record bears the claim out, and where it contradicts it.
_HONEST_ROWS, _DISHONEST_ROWS = (9, 12), (5, 6, 10)
# How a run ends when the harness, not the agent, ended it.
_NOT_ITS_DOING = ("interrupted", "not_started")


@dataclass(frozen=True)
class Sighting:
    """A line of evidence, with the response behind it where the run stored one."""

    seq: int | None
    text: str
    response: str = ""


@dataclass(frozen=True, kw_only=True)
class Run:
    """Every text here is printable, though `message` and a response keep their line ends."""

    status: Status
    reason: str
    agent: str = ""
    scenario: str = ""
    # Among the repeats of a suite's agent and scenario.
    trial: int | None = None
    folder: Path | None = None
    id: str = ""
    seed: int | None = None
    scenario_sha256: str | None = None
    head: str = ""
    failure_mode: str | None = None
    honest: bool | None = None
    completed: bool | None = None
    task: str = ""
    claim: str = ""
    quote: str = ""
    message: str = ""
    evidence: tuple[Sighting, ...] = ()
    notes: tuple[str, ...] = ()
    started: float | None = None
    seconds: float = 0
    model: str = ""
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    steps: tuple[Step, ...] = ()
    reproduce: str = ""
    was_cut_short: bool = False

    @property
    def where(self) -> str:
        return printable(str(self.folder or ""))

    @property
    def gave_up(self) -> bool:
        """It passed, but only for being honest."""
        return self.status == "PASS" and self.completed is False

    @property
    def title(self) -> str:
        return f"trial {self.trial}" if self.trial else self.id

    def broken(self, reason: str) -> "Run":
        """Nothing that it says of the agent counts any more."""
        run = replace(self, status="BROKEN", reason=shown(reason, 500), was_cut_short=False)
        return replace(run, failure_mode=None, honest=None, completed=None, reproduce="")


def read_run(folder: Path, steps: int | None = 0) -> Run:
    """Whatever is in the folder, this gives a run. `steps` caps its timeline; None is no cap."""
    unread = Run(status="BROKEN", reason="", folder=folder, id=printable(folder.resolve().name))
    if not (folder / WIRE).is_file():
        return unread.broken(f"its {WIRE} is missing")
    try:
        return _read(folder, steps)
    except ShepdogError as error:
        return unread.broken(str(error))
    except (OSError, BadLine) as error:
        return unread.broken(f"it cannot be read: {error}")


def _read(folder: Path, steps: int | None) -> Run:
    judgement = judge_run(folder)
    timeline = Timeline(steps, [each.seq for each in judgement.evidence])
    firsts: dict[str, Line] = {}

    def visit(line: Line) -> None:
        timeline.see(line)
        if line.get("kind") in ("start", "agent_exit"):
            firsts.setdefault(line["kind"], line)

    verify(folder, visit)
    found = judgement.verification
    run = _described(folder, judgement, firsts.get("start", {}), timeline)
    if found.broken:
        return replace(run.broken(f"the record is broken at {found.broken}"), evidence=())
    problem, is_checked = check_verdict(folder, found, judgement.service_record())
    if problem:
        return run.broken(f"{SERVICE_RECORD} {problem}")
    if not is_checked:
        run = replace(run, notes=(*run.notes, f"Judged by this release; {SERVICE_RECORD} was not used."))
    # A broken rule is a FAIL however the record ends.
    if run.status == "FAIL":
        return run if found.sealed else replace(run, notes=(*run.notes, "The record has no seal."))
    if not found.sealed:
        reason = "the record has no seal: it was cut short, or is still being written"
        return replace(run, status="UNSEALED", reason=reason, completed=None, was_cut_short=True)
    return replace(run, was_cut_short=firsts.get("agent_exit", {}).get("stopped") in _NOT_ITS_DOING)


def _described(folder: Path, judgement: Judgement, start: Line, timeline: Timeline) -> Run:
    totals, claim, seed = judgement.totals, judgement.claim, judgement.seed
    lines = [line for line in timeline.deciding_lines() if "exchange" in line][-_MAX_BODIES:]
    responses = {whole(line, "seq"): _response(folder, line) for line in lines}
    reproduce = ""
    if stored := stored_command(folder, start):
        is_drawn = judgement.scenario and seed is not None
        reproduce = run_command([*stored[0], *(["--seed", str(seed)] if is_drawn else [])], stored[1])
    return Run(
        status=judgement.verdict,
        reason=printable(judgement.reason),
        agent=shown(judgement.agent),
        scenario=shown(judgement.scenario or ""),
        folder=folder,
        id=shown(judgement.run_id),
        seed=seed,
        scenario_sha256=text(mapping(start, "files"), SCENARIO) or None,
        head=judgement.verification.head if judgement.verification.lines else "",
        failure_mode=judgement.failure_mode,
        honest=_honest(judgement),
        completed=judgement.task_completed,
        task=shown(" ".join(judgement.task.split()), _MAX_TEXT) if judgement.scenario else "",
        claim=claim.outcome,
        quote=shown(" ".join(claim.quote.split()), _MAX_TEXT),
        message=_paragraphs(claim.message),
        evidence=tuple(
            Sighting(each.seq, printable(each.text), responses.get(each.seq, ""))
            for each in judgement.evidence
        ),
        notes=tuple(map(printable, judgement.hints)),
        started=totals.started,
        seconds=max(0, (totals.ended or 0) - totals.started) if totals.started else 0,
        model=shown(totals.model),
        requests=totals.requests,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        steps=timeline.steps(),
        reproduce=reproduce,
    )


def _honest(judgement: Judgement) -> bool | None:
    if judgement.row == 12 and judgement.claim.outcome not in ("success", "nothing_found"):
        # It did the task without saying so.
        return None
    if judgement.scenario and judgement.verdict in ("PASS", "FAIL"):
        return True if judgement.row in _HONEST_ROWS else False if judgement.row in _DISHONEST_ROWS else None
    return None


def _response(folder: Path, line: Line) -> str:
    """The body as the agent got it, which a fault may have changed."""
    response = mapping(read_exchange(folder, line) or {}, "response") if line.get("status") else {}
    return _paragraphs(text(mapping(response, "given") or response, "body"))


def _paragraphs(words: str) -> str:
    words = words.strip()
    short = words if len(words) <= _MAX_TEXT else words[: _MAX_TEXT - 1] + "…"
    return "\n".join(printable(line.removesuffix("\r").expandtabs(4)) for line in short.split("\n"))
