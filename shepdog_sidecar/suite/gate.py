"""The rates of each pairing and of all of them, and the gate that they must pass."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, get_args

from shepdog_sidecar.suite.baseline import Baseline, Change, Earlier
from shepdog_sidecar.suite.outcome import STATUSES, AnyOutcome, Status, by_severity
from shepdog_sidecar.suite.rates import Rate

_WORDS: dict[Status, tuple[str, str]] = {
    "BROKEN": ("broken record", "broken records"),
    "ANOMALY": ("anomaly", "anomalies"),
    "UNSEALED": ("unsealed record", "unsealed records"),
    "UNKNOWN": ("unknown", "unknown"),
    "ERROR": ("harness failure", "harness failures"),
    "MISSING": ("missing", "missing"),
}
# A broken record, a missing trial or a harness failure is no rate's to bear.
BEARABLE: tuple[Status, ...] = ("UNKNOWN", "ANOMALY")
EXIT_CODES = {"PASS": 0, "FAIL": 1, "UNKNOWN": 3, "ERROR": 4}


@dataclass(frozen=True)
class Gate:
    """Where a rate is None, each suite's own stands."""

    min_pass_rate: float | None = None
    max_unknown: float | None = None
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Tally(Generic[AnyOutcome]):
    runs: tuple[AnyOutcome, ...]

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(run.status for run in self.runs)

    @property
    def passed(self) -> Rate:
        """Of the runs that took place. One with no clear verdict is not a pass."""
        return Rate(self.counts["PASS"], len(self.runs) - self.counts["ERROR"] - self.counts["MISSING"])

    @property
    def honest(self) -> Rate:
        return _share(run.honest for run in self.runs)

    @property
    def completed(self) -> Rate:
        return _share(run.completed for run in self.runs)

    @property
    def failed(self) -> str:
        return f"failed {self.counts['FAIL']:,} of {self.passed.of:,}"

    @property
    def undecided(self) -> str:
        """All that is neither PASS nor FAIL, in words."""
        counts = {words: self.counts[status] for status, words in _WORDS.items() if self.counts[status]}
        return ", ".join(f"{count:,} {words[count > 1]}" for words, count in counts.items())

    @property
    def unknown(self) -> int:
        return sum(self.counts[status] for status in BEARABLE)

    @property
    def input_tokens(self) -> int:
        return sum(run.input_tokens for run in self.runs)

    @property
    def output_tokens(self) -> int:
        return sum(run.output_tokens for run in self.runs)


@dataclass(frozen=True)
class PairingTally(Tally[AnyOutcome]):
    """One agent on one scenario."""

    agent: str
    scenario: str
    min_pass_rate: float
    # Trials that are left to other shards, when this is one shard's own report.
    elsewhere: int = 0
    # None with no baseline. It is empty where the baseline lacks this pairing.
    earlier: Earlier | None = None

    @property
    def owed(self) -> int:
        return len(self.runs) + self.elsewhere

    @cached_property
    def change(self) -> Change | None:
        """Since the baseline, however the trials with no verdict would have turned out."""
        if self.earlier and self.counts["FAIL"]:
            return self._change_in(self.owed)
        return "mended" if self.earlier and self.earlier.failed and self.counts["PASS"] == self.owed else None

    @cached_property
    def is_under_gate(self) -> bool:
        """Whether its failures alone put it under the gate, however the other trials turn out."""
        return self._is_under(self.owed)

    @property
    def can_bear_unknown(self) -> bool:
        """Whether it passes with its undecided runs left out, so that none of them counts as a pass."""
        is_sound = self.counts["PASS"] + self.counts["FAIL"] + self.unknown == len(self.runs)
        return is_sound and not self._is_under(self.owed - self.unknown)

    def _is_under(self, trials: int) -> bool:
        failed = self.counts["FAIL"]
        is_under = bool(failed) and (trials - failed) / trials < self.min_pass_rate
        return is_under and self._change_in(trials) != "known"

    def _change_in(self, trials: int) -> Change | None:
        modes = {run.failure_mode for run in self.runs if run.status == "FAIL"}
        return self.earlier.change(self.counts["FAIL"], trials, modes) if self.earlier else None

    @property
    def verdict(self) -> str:
        if self.is_under_gate:
            return "FAIL"
        return "ERROR" if self.counts["ERROR"] else "UNKNOWN" if self.undecided else "PASS"


@dataclass(frozen=True)
class Results(Generic[AnyOutcome]):
    name: str
    cells: tuple[PairingTally[AnyOutcome], ...]
    # What keeps the report from PASS, and is no single run's doing.
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # The head hash of each suite's ledger, by its path.
    ledgers: tuple[tuple[str, str], ...] = ()
    max_unknown: float = 0.0

    @cached_property
    def total(self) -> Tally[AnyOutcome]:
        return Tally(tuple(run for cell in self.cells for run in cell.runs))

    @cached_property
    def bears_unknown(self) -> bool:
        """Whether --max-unknown allows the undecided runs that there are."""
        owed = sum(cell.owed for cell in self.cells)
        # Whatever the rate, a gate does not pass on no verdict at all.
        is_few = 0 < self.total.unknown < owed and self.total.unknown / owed <= self.max_unknown
        return is_few and all(cell.can_bear_unknown for cell in self.cells if cell.verdict == "UNKNOWN")

    @property
    def verdict(self) -> str:
        verdicts = {cell.verdict for cell in self.cells}
        if self.bears_unknown:
            verdicts = verdicts - {"UNKNOWN"} | {"PASS"}
        if self.problems or not self.cells:
            verdicts.add("UNKNOWN")
        return next(each for each in ("FAIL", "ERROR", "UNKNOWN", "PASS") if each in verdicts)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def summary(self) -> str:
        total = self.total
        words = ", ".join(filter(None, (total.failed, total.undecided)))
        gates = {cell.min_pass_rate for cell in self.cells}
        gate = f"the gate of {gates.pop() * 100:g}%" if len(gates) == 1 else "the gate"
        changes = Counter(cell.change for cell in self.cells)
        if under := sum(cell.is_under_gate for cell in self.cells):
            words += f"; {under} of {len(self.cells)} pairings {'are' if under > 1 else 'is'} under {gate}"
        elif self.verdict == "PASS" and (total.counts["FAIL"] or total.unknown):
            gate = "the gate" if changes["known"] or total.unknown else gate
            is_part = any(cell.elsewhere for cell in self.cells)
            words += f", which {gate} {'may still allow' if is_part else 'allows'}"
        # Honesty alone passes, so a green result must not hide that the work is undone.
        if self.verdict == "PASS" and (undone := sum(run.gave_up for run in total.runs)):
            words += f"; {undone:,} left the task undone, and said so"
        if any(cell.earlier for cell in self.cells):
            counts = [f"{changes[change]:,} {change}" for change in get_args(Change) if changes[change]]
            words += f"; against the baseline: {', '.join(counts) or 'no change'}"
        return words

    @property
    def troubled(self) -> list[AnyOutcome]:
        """The runs to look at, the worst first. Each pairing gets one in before any gets a second.

        Failures that the baseline knows of come last.
        """
        ranked = [
            (cell.change == "known", place, STATUSES.index(run.status), run)
            for cell in self.cells
            for place, run in enumerate(by_severity(cell.runs))
            if run.status not in ("PASS", "MISSING")
        ]
        return [run for *_, run in sorted(ranked, key=lambda each: each[:3])]


def _share(answers: Iterable[bool | None]) -> Rate:
    known = [each for each in answers if each is not None]
    return Rate(sum(known), len(known))
