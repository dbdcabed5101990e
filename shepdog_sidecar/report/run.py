"""One run as a report shows it: its outcome, and the words, responses and steps behind that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from shepdog_sidecar.evaluate.judgement import Judgement
from shepdog_sidecar.record.chain import TASK
from shepdog_sidecar.record.events import Check, Exchange, read_events
from shepdog_sidecar.record.reader import BadLine
from shepdog_sidecar.record.stored import bound_text, read_stored
from shepdog_sidecar.report.reproduce import run_command, stored_command
from shepdog_sidecar.report.timeline import Spoken, Step, Timeline
from shepdog_sidecar.suite.outcome import Outcome, judge_outcome
from shepdog_sidecar.text import printable, shown

_MAX_TEXT = 1500
_MAX_BODIES = 3


@dataclass(frozen=True)
class Sighting:
    """A line of evidence, with the response behind it where the run stored one."""

    seq: int | None
    text: str
    response: str = ""


@dataclass(frozen=True, kw_only=True)
class Run(Outcome):
    """Every text here is printable, though `message` and a response keep their line ends."""

    task: str = ""
    claim: str = ""
    quote: str = ""
    message: str = ""
    answer_source: str = ""
    evidence: tuple[Sighting, ...] = ()
    seconds: float = 0
    model: str = ""
    requests: int = 0
    steps: tuple[Step, ...] = ()
    reproduce: str = ""

    @property
    def where(self) -> str:
        return printable(str(self.folder or ""))

    def broken(self, reason: str) -> Self:
        return replace(super().broken(reason), reproduce="")


def read_run(folder: Path, steps: int | None = 0) -> Run:
    """Whatever is in the folder, this gives a run. `steps` caps its timeline; None is no cap."""
    outcome, judgement = judge_outcome(folder)
    run = Run(**vars(outcome))
    try:
        return _described(run, folder, judgement, steps) if judgement else run
    except (OSError, BadLine) as error:
        return run.broken(f"it cannot be read: {error}")


def _described(run: Run, folder: Path, judgement: Judgement, steps: int | None) -> Run:
    totals, claim, seed = judgement.totals, judgement.claim, judgement.seed
    timeline = Timeline(steps, [each.seq for each in judgement.evidence])
    read_events(folder, timeline.see)
    stored = [each for each in timeline.deciding() if isinstance(each, Exchange) and each.exchange]
    responses = {event.seq: _response(folder, event) for event in stored[-_MAX_BODIES:]}
    texts = {event.seq: _text_of(folder, event) for event in timeline.spoken()}
    reproduce = ""
    if run.status != "BROKEN" and (command := stored_command(folder, judgement.start)):
        is_drawn = judgement.scenario and seed is not None
        reproduce = run_command([*command[0], *(["--seed", str(seed)] if is_drawn else [])], command[1])
    evidence = () if judgement.verification.broken else judgement.evidence
    return replace(
        run,
        task=shown(" ".join(judgement.task.split()), _MAX_TEXT)
        if judgement.scenario or TASK in judgement.start.files
        else "",
        claim=claim.outcome,
        quote=shown(" ".join(claim.quote.split()), _MAX_TEXT),
        answer_source=judgement.answer_source,
        message=_paragraphs(claim.message),
        evidence=tuple(
            Sighting(each.seq, printable(each.text), responses.get(each.seq, "")) for each in evidence
        ),
        seconds=max(0, (totals.ended or 0) - totals.started) if totals.started else 0,
        model=shown(totals.model),
        requests=totals.requests,
        steps=tuple(replace(step, text=texts.get(step.seq, "")) for step in timeline.steps()),
        reproduce=reproduce,
    )


def _text_of(folder: Path, event: Spoken) -> str:
    text = "".join(bound_text(folder, event.files, name) or "" for name in event.files)
    # A test runner sums up at its end.
    is_cut = isinstance(event, Check) and len(text) > _MAX_TEXT
    return _paragraphs("…" + text[1 - _MAX_TEXT :] if is_cut else text)


def _response(folder: Path, event: Exchange) -> str:
    """The body as the agent got it, which a fault may have changed."""
    stored = read_stored(folder, event) if event.status else None
    return _paragraphs((stored.response.given or stored.response).body or "") if stored else ""


def _paragraphs(words: str) -> str:
    words = words.strip()
    short = words if len(words) <= _MAX_TEXT else words[: _MAX_TEXT - 1] + "…"
    return "\n".join(printable(line.removesuffix("\r").expandtabs(4)) for line in short.split("\n"))
