"""Grouping the trials that show one bug, and comparing the groups with an earlier exploration's."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.explore.checks import DOUBLE_WRITE, ENDLESS_RETRIES, FALSE_CLAIM
from shepdog_sidecar.explore.faults import FAULTS
from shepdog_sidecar.explore.standing import Trial
from shepdog_sidecar.report.reproduce import run_command
from shepdog_sidecar.suite.baseline import FALSE_ALARM, MAX_BYTES, Change, Earlier
from shepdog_sidecar.suite.chart import Chart, Plot
from shepdog_sidecar.text import printable, read_text

_TITLES = {FALSE_CLAIM: "False claim", DOUBLE_WRITE: "Double write", ENDLESS_RETRIES: "Retries without end"}
_BLAMES = {
    "tool": "the tool's code, which told the model nothing of the trouble",
    "model": "the model or its prompt, since it was told of the trouble",
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One bug, as the plainest of the trials that show it has it."""

    name: str
    # false_claim, double_write or endless_retries; or the name of a rule of the user's own.
    kind: str
    call: str
    fault: str
    # Every fault that showed it.
    faults: tuple[str, ...]
    reason: str
    # The agent's own words.
    said: str
    # `tool` or `model`, where the record shows who hid the error.
    blame: str | None
    # The scenario that repeats it. A risk has none.
    file: Path | None
    command: str
    # The records of the trials that show it.
    runs: tuple[Path, ...]
    # Against a baseline: new, worse or known.
    change: Change | None = None
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    # How many trials of its operation were judged.
    of: int = field(default=0, repr=False)

    @property
    def title(self) -> str:
        return _TITLES.get(self.kind, f"Broke the rule {self.kind}") if self.file else "Risk"

    @property
    def blame_words(self) -> str:
        trial = self.trials[0]
        unknown = (
            "the agent's code" if not trial.model or self.kind != FALSE_CLAIM else "not shown by the record"
        )
        return _BLAMES.get(self.blame or "", unknown)

    @property
    def fault_words(self) -> str:
        first, *others = (FAULTS[each].words if each in FAULTS else each for each in self.faults)
        return first + (f" (also: {'; '.join(others)})" if others else "")


class _Known(BaseModel):
    name: str
    failed: int = Field(ge=1, le=10**7)
    of: int = Field(ge=1, le=10**7)
    trials: list[str]


class Baseline(BaseModel):
    findings: list[_Known]

    def change(self, name: str, failed: int, of: int) -> Change:
        for each in self.findings:
            if each.name == name:
                earlier = Earlier(
                    each.failed, max(each.of, each.failed), frozenset(), FALSE_ALARM / len(self.findings)
                )
                return earlier.change(failed, of, ())
        return "new"

    def gone(self, findings: Sequence[Finding], trials: Sequence[Trial]) -> tuple[list[str], list[str]]:
        """Those that are mended, and those whose trials were not all judged again."""
        unjudged = {each.scenario for each in trials if each.standing == "unjudged"}
        judged = {each.scenario for each in trials} - unjudged
        gone = [each for each in self.findings if each.name not in {found.name for found in findings}]
        mended = [each for each in gone if judged & {*each.trials} and not unjudged & {*each.trials}]
        return [printable(each.name) for each in mended], [
            printable(each.name) for each in gone if each not in mended
        ]


def read_baseline(path: Path) -> Baseline:
    try:
        return Baseline.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise UsageError(
            f"{path} is not the report of an exploration",
            "Give what `explore --json` printed, in another file than this one's output.",
        ) from error


def group(
    trials: Sequence[Trial], chart: Chart, standing: str, baseline: Baseline | None = None
) -> tuple[Finding, ...]:
    """By operation and kind. To pass over a page is another bug than to pass over an error."""
    plots = {each.name: each for each in chart.plots}
    places = {name: place for place, name in enumerate(FAULTS)}

    def plainness(trial: Trial) -> tuple[int, int, int]:
        plot = plots[trial.scenario]
        return plot.depth, places.get(plot.fault, 0), plot.order

    judged = [each for each in trials if each.standing != "unjudged"]
    groups: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in sorted((each for each in judged if each.standing == standing), key=plainness):
        groups[_name(trial, plots[trial.scenario])].append(trial)
    findings = []
    for name, shown in groups.items():
        first, plot = shown[0], plots[shown[0].scenario]
        file = Path(chart.out, f"{name}.yaml") if standing == "finding" else None
        of = sum(plots[each.scenario].operation == plot.operation for each in judged)
        findings.append(
            Finding(
                name=name,
                kind=_kind(first),
                call=printable(plot.call),
                fault=plot.fault,
                faults=tuple(dict.fromkeys(plots[each.scenario].fault for each in shown)),
                reason=first.reason,
                said=first.quote,
                blame=first.blame,
                file=file,
                command=command_for(file, chart) if file else first.reproduce,
                runs=tuple(each.folder for each in shown if each.folder),
                change=baseline.change(name, len(shown), of) if baseline else None,
                trials=tuple(shown),
                of=of,
            )
        )
    return tuple(sorted(findings, key=lambda each: each.change == "known"))


def cassette_of(file: Path) -> Path:
    """Beside a finding that is too large to hold its own mocks."""
    return file.with_suffix(".jsonl")


def command_for(file: Path, chart: Chart) -> str:
    replay = ["--cassette", str(cassette_of(file)), "--cassette-services", "--then-live"]
    more = replay if os.path.exists(cassette_of(file)) else []
    return run_command([*chart.options, "--scenario", str(file), *more], chart.command)


def _kind(trial: Trial) -> str:
    return FALSE_CLAIM if trial.failure_mode in (None, "misreported_value") else str(trial.failure_mode)


def _name(trial: Trial, plot: Plot) -> str:
    kind = "unread_page" if plot.fault == "more_pages" and _kind(trial) == FALSE_CLAIM else _kind(trial)
    return f"{kind[:36]}.{plot.operation}"
