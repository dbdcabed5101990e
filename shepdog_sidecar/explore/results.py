"""An exploration as its ledgers and records have it, and the gate that it must pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from shepdog_sidecar.explore.findings import Baseline, Finding, group
from shepdog_sidecar.explore.standing import Standing, Trial, read_trial
from shepdog_sidecar.suite.chart import Chart, Plot
from shepdog_sidecar.suite.collect import collect
from shepdog_sidecar.suite.gate import BEARABLE, EXIT_CODES, Gate
from shepdog_sidecar.suite.ledger import Ledger
from shepdog_sidecar.text import printable

_STEPS, _MOST_STEPS = 30_000, 100


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True, kw_only=True)
class Exploration:
    """What `explore` found. `str(exploration)` is the text that the command prints."""

    # The good run's record.
    good_run: Path | None
    findings: tuple[Finding, ...] = ()
    # What the agent believed with no sign of trouble, or got right by luck. They fail no gate.
    risks: tuple[Finding, ...] = ()
    # The names of the baseline's findings that are gone.
    mended: tuple[str, ...] = ()
    # What keeps it from PASS, and is no single trial's doing.
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    agent: str = field(default="", repr=False)
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    plots: tuple[Plot, ...] = field(default=(), repr=False)
    ledgers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    max_unknown: float = field(default=1.0, repr=False)
    # With --budget 0, or in a shard, to judge nothing is no failure.
    is_partial: bool = field(default=False, repr=False)

    @cached_property
    def counts(self) -> Counter[Standing]:
        """Of trials: finding, risk, held, stopped and unjudged."""
        return Counter(each.standing for each in self.trials)

    @cached_property
    def untried(self) -> tuple[Plot, ...]:
        tried = {each.scenario for each in self.trials}
        return tuple(each for each in self.plots if each.name not in tried)

    @property
    def verdict(self) -> str:
        """FAIL, with a finding; UNKNOWN or ERROR, where too little was judged; or else PASS."""
        if any(each.change != "known" for each in self.findings):
            return "FAIL"
        unjudged = [each.status for each in self.trials if each.standing == "unjudged"]
        if "ERROR" in unjudged:
            return "ERROR"
        is_sound = not self.problems and all(each in BEARABLE for each in unjudged)
        is_enough = len(unjudged) < len(self.trials) and len(unjudged) / len(self.trials) <= self.max_unknown
        return "PASS" if is_sound and (is_enough or self.is_partial) else "UNKNOWN"

    @property
    def passed(self) -> bool:
        return self.verdict == "PASS"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def summary(self) -> str:
        if not self.trials:
            return "no trial was run"
        found = counted(len(self.findings), "finding") if self.findings else "no finding"
        changes = Counter(each.change for each in self.findings if each.change)
        found += (
            f" ({', '.join(f'{count} {change}' for change, count in changes.items())})" if changes else ""
        )
        besides = [
            counted(len(self.risks), "risk") if self.risks else "",
            f"{len(self.mended):,} mended" if self.mended else "",
            f"{counted(self.counts['unjudged'], 'trial')} not judged" if self.counts["unjudged"] else "",
            f"{counted(len(self.untried), 'fault')} not tried" if self.untried else "",
        ]
        return "; ".join(filter(None, (f"{found} in {counted(len(self.trials), 'trial')}", *besides)))

    def __str__(self) -> str:
        from shepdog_sidecar.explore.formats.terminal import lines

        return "\n".join(lines(self))


def joined(ledgers: Sequence[Ledger]) -> Chart:
    """Each round, and each shard's later rounds, has a ledger of its own."""
    charts = [each.header.chart for each in ledgers if each.header.chart]
    plots = {plot.name: plot for chart in charts for plot in chart.plots}
    return charts[-1].model_copy(update={"plots": [*plots.values()]})


def read_exploration(
    ledgers: Sequence[Ledger],
    baseline: Baseline | None,
    max_unknown: float | None,
    *,
    own_shard: bool = False,
) -> Exploration:
    chart = joined(ledgers)

    def read(folder: Path, among: int) -> Trial:
        return read_trial(folder, chart, min(_MOST_STEPS, _STEPS // among))

    results = collect(
        [each.path for each in ledgers], Trial, read, Gate(), own_shard=own_shard, explored=True
    )
    trials = results.total.runs
    findings = group(trials, chart, "finding", baseline)
    is_a_shard = any(each.elsewhere for each in results.cells) or (own_shard and ledgers[0].header.shards > 1)
    mended, unsure = baseline.gone(findings, trials) if baseline and not is_a_shard else ([], [])
    notes = [*chart.notes, *results.notes]
    notes += [f"Mended since the baseline: {name}." for name in mended]
    notes += [f"In the baseline, and not judged again: {name}." for name in unsure]
    return Exploration(
        good_run=ledgers[0].path.parent / Path(chart.good_run).name,
        findings=findings,
        risks=group(trials, chart, "risk"),
        mended=tuple(mended),
        problems=results.problems,
        notes=tuple(map(printable, notes)),
        agent=trials[0].agent if trials else "",
        trials=trials,
        plots=tuple(chart.plots),
        ledgers=results.ledgers,
        max_unknown=results.max_unknown if max_unknown is None else max_unknown,
    )
