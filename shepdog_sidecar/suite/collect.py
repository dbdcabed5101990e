"""From folders to results: every run is found, verified and counted once."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Generic

from shepdog_sidecar.claim.base import SMALL_NOTICE
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import COMMAND, SERVICE_RECORD, WIRE
from shepdog_sidecar.record.runs import DEFAULT_RECORDS
from shepdog_sidecar.suite.baseline import Baseline, Earlier
from shepdog_sidecar.suite.gate import Gate, PairingTally, Results
from shepdog_sidecar.suite.ledger import PATTERN, Ledger, read_ledger
from shepdog_sidecar.suite.matrix import NO_SCENARIO, Trial
from shepdog_sidecar.suite.outcome import AnyOutcome, Outcome, by_severity
from shepdog_sidecar.suite.trials import absent, standing_run
from shepdog_sidecar.text import printable

# Of each kind, in the notes. The JSON gives every pairing's.
_MAX_CHANGES = 20


def collect(
    paths: Sequence[Path],
    kind: type[AnyOutcome],
    read: Callable[[Path, int], AnyOutcome],
    gate: Gate,
    *,
    own_shard: bool = False,
    explored: bool = False,
) -> Results[AnyOutcome]:
    """`read` gives a `kind` of a folder, and is told how many runs there are in all.

    `own_shard`: the trials of shards that were not given are not missed. `explored`: the ledgers are an
    exploration's, which are otherwise left out with their runs, since its gate is another.
    """
    folders, files = _find_all(paths)
    collector = _Collector(kind, read, own_shard)
    ledgers = collector.read_ledgers(files.values())
    if not explored and (aside := [each for each in ledgers if each.header.chart]):
        ledgers, theirs = [each for each in ledgers if not each.header.chart], _runs_of(aside)
        folders = {real: given for real, given in folders.items() if real not in theirs}
        latest = " ".join(str(each.path) for each in _latest(aside))
        collector.notes.append(
            f"Not counted: an exploration. For its own report: shepdog-sidecar report {latest}"
        )
    collector.size = max(1, len(folders), sum(len(ledger.attempts) for ledger in ledgers))
    suites: dict[str, list[Ledger]] = {}
    for ledger in ledgers:
        suites.setdefault(ledger.header.matrix.key, []).append(ledger)
    for suite in suites.values():
        collector.add_suite(suite)
    collector.add_loose(folders.values())
    cells = collector.cells(gate.min_pass_rate)
    if gate.baseline:
        baseline = gate.baseline.for_agents({cell.agent for cell in cells})
        cells = tuple(
            replace(cell, earlier=baseline.pairings.get((cell.agent, cell.scenario), Earlier()))
            for cell in cells
        )
        collector.notes += _changes(cells, None if collector.is_one_shard else baseline)
    if any(run.reader == "small" for cell in cells for run in cell.runs):
        collector.notes.append(SMALL_NOTICE)
    return Results(
        name=printable(", ".join(dict.fromkeys(ledger.header.matrix.name for ledger in ledgers))),
        cells=cells,
        problems=tuple(map(printable, collector.problems)),
        notes=tuple(map(printable, collector.notes)),
        ledgers=tuple((printable(str(ledger.path)), ledger.head) for ledger in ledgers),
        max_unknown=min(collector.max_unknowns, default=0.0)
        if gate.max_unknown is None
        else gate.max_unknown,
    )


def exploration_in(paths: Sequence[Path]) -> list[Ledger]:
    """The ledgers of the latest exploration, if there are only explorations here."""
    folders, files = _find_all(paths)
    try:
        ledgers = sorted(map(read_ledger, files.values()), key=lambda ledger: ledger.started)
    except UsageError:
        return []
    if not (ledgers and all(each.header.chart for each in ledgers)):
        return []
    names = {each.name for each in _runs_of(ledgers)}
    return _latest(ledgers) if all(each.name in names for each in folders) else []


def _latest(ledgers: list[Ledger]) -> list[Ledger]:
    """A folder's later rounds belong to the last first round that was started there."""
    charts = [(each, each.header.chart) for each in ledgers if each.header.chart]
    _, last = charts[-1]
    same = [
        (each, chart)
        for each, chart in charts
        if (chart.good_head, chart.live) == (last.good_head, last.live)
    ]
    starts = {(each.path.parent, chart.shard): each.started for each, chart in same if chart.round == 1}
    return [each for each, chart in same if each.started >= starts.get((each.path.parent, chart.shard), 0)]


def _runs_of(explorations: list[Ledger]) -> set[Path]:
    return {
        (ledger.path.parent / name).resolve()
        for ledger in explorations
        if ledger.header.chart
        for name in (
            ledger.header.chart.good_run,
            *(each.run for tries in ledger.attempts.values() for each in tries),
        )
        if name
    }


def _find_all(paths: Sequence[Path]) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """Runs, and ledgers: each as it was given, by its real path."""
    folders: dict[Path, Path] = {}
    files: dict[Path, Path] = {}
    for path in paths:
        for found in _find(path):
            (folders if found.is_dir() else files).setdefault(found.resolve(), found)
    return folders, files


def _changes(cells: Sequence[PairingTally[AnyOutcome]], whole: Baseline | None) -> list[str]:
    """`whole` is the baseline, where each of its pairings was to be run."""
    found: dict[str, list[str]] = {"New": [], "Worse": [], "Mended": [], "Not run": []}
    for cell in cells:
        if cell.earlier and cell.change and cell.change != "known":
            before = f"{cell.earlier.failed:,} of {cell.earlier.of:,} in" if cell.earlier.of else "not in"
            way = ", in a new way" if cell.change == "new" and cell.earlier.failed else ""
            found[cell.change.title()].append(
                f"{cell.agent}, {cell.scenario}: {cell.failed}{way}; {before} the baseline"
            )
    run = {(cell.agent, cell.scenario) for cell in cells}
    found["Not run"] = [
        f"{', '.join(key)}, which the baseline has"
        for key in (whole.pairings if whole else ())
        if key not in run
    ]
    notes = []
    for kind, lines in found.items():
        notes += [f"{kind}: {line}." for line in lines[:_MAX_CHANGES]]
        notes += [f"{kind}: {len(lines) - _MAX_CHANGES:,} more."] if lines[_MAX_CHANGES:] else []
    return notes


def _find(path: Path) -> list[Path]:
    """Runs and ledgers at any depth, since a CI system nests the folders that it downloads."""
    if not path.exists() and (DEFAULT_RECORDS / path).is_dir():
        path = DEFAULT_RECORDS / path
    if path.is_file() and fnmatch(path.name, PATTERN):
        return [path]
    if path.is_file() and (path.parent / WIRE).is_file():
        return [path.parent]
    found = []

    def refuse(error: OSError) -> None:
        remedy = "Give a records folder, a run's folder or a suite's ledger."
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}", remedy) from error

    for name, folders, files in os.walk(path, onerror=refuse):
        folder = Path(name)
        if {WIRE, SERVICE_RECORD, COMMAND} & {*files}:
            found.append(folder)
        found += [folder / each for each in sorted(files) if fnmatch(each, PATTERN)]
        folders[:] = sorted(each for each in folders if not each.startswith("."))
        # A link to a run counts as the run. Other links are not followed, as they may loop.
        found += [link for each in folders if (link := folder / each).is_symlink() and (link / WIRE).exists()]
    if not found:
        raise UsageError(f"There is no run in {path}", "Give the folder that --records named.")
    return found


class _Collector(Generic[AnyOutcome]):
    def __init__(
        self, kind: type[AnyOutcome], read: Callable[[Path, int], AnyOutcome], own_shard: bool
    ) -> None:
        self.size = 1
        self.max_unknowns: set[float] = set()
        self._kind = kind
        self._reader = read
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._own_shard = own_shard
        self._read: dict[Path, AnyOutcome] = {}
        self._runs: dict[tuple[str, str], list[AnyOutcome]] = {}
        self._gates: dict[tuple[str, str], float] = {}
        self._elsewhere: Counter[tuple[str, str]] = Counter()

    @property
    def is_one_shard(self) -> bool:
        return bool(self._elsewhere)

    def read_ledgers(self, paths: Iterable[Path]) -> list[Ledger]:
        ledgers = []
        for path in paths:
            try:
                ledgers.append(read_ledger(path))
            except UsageError as error:
                self.problems.append(str(error))
        return sorted(ledgers, key=lambda ledger: ledger.started)

    def add_suite(self, ledgers: list[Ledger]) -> None:
        matrix = ledgers[0].header.matrix
        homes = [(ledger.path.resolve().parent, ledger) for ledger in ledgers]
        shards = ledgers[-1].header.shards
        lacking: set[int] = set()
        counted = set()
        for trial in matrix.trials():
            # In one folder, the user started the suite anew and means the latest start.
            latest = {home: ledger for home, ledger in homes if ledger.shard.has(trial)}
            shard = trial.index % shards + 1
            run = self._one_of(latest.values(), trial) or absent(
                self._kind, trial, "MISSING", f"shard {shard}/{shards} is not here"
            )
            if not latest and self._own_shard:
                self._elsewhere[run.agent, run.scenario] += 1
                continue
            lacking |= set() if latest else {shard}
            self.max_unknowns |= {ledger.max_unknown for ledger in latest.values()}
            counted.add(_identity(run))
            self._add(run, max(ledger.min_pass_rate for ledger in latest.values() or ledgers))
        if lacking:
            names = ", ".join(f"{shard}/{shards}" for shard in sorted(lacking))
            self.problems.append(f"The suite {matrix.name!r} lacks shard {names}. Give every shard's folder.")
        if self._elsewhere:
            self.notes.append(f"This is shard {ledgers[0].shard}. `report` joins them all, and is the gate.")
        self._note_uncounted(ledgers, counted)

    def _one_of(self, ledgers: Iterable[Ledger], trial: Trial) -> AnyOutcome | None:
        """Across folders the worst run counts, so that running a shard again cannot turn it green."""
        runs = by_severity(standing_run(ledger, trial, self._kind, self._run) for ledger in ledgers)
        return next(iter([run for run in runs if run.folder] or runs), None)

    def _note_uncounted(self, ledgers: list[Ledger], counted: set[tuple[str, float | None]]) -> None:
        folders = [
            ledger.path.parent / attempt.run
            for ledger in ledgers
            for attempts in ledger.attempts.values()
            for attempt in attempts
            if attempt.run
        ]
        # What an evicted Pod recorded is kept hidden, and is no run.
        folders = [each for each in folders if any(each.glob("[!.]*"))]
        runs = {_identity(run): run for run in map(self._run, folders)}
        aside = [run for identity, run in runs.items() if identity not in counted]
        if cut := sum(run.was_cut_short for run in aside):
            self.notes.append(f"Not counted: {_runs(cut)} that the harness cut short.")
        if again := [run for run in aside if not run.was_cut_short]:
            failed = sum(run.status == "FAIL" for run in again)
            self.notes.append(
                f"Not counted: {_runs(len(again))} of trials that ran more than once; {failed:,} failed."
            )

    def add_loose(self, folders: Iterable[Path]) -> None:
        """The runs that no ledger names. A copy of a run is the same run."""
        named = {_identity(run) for run in self._read.values()}
        found: dict[tuple[str, float | None], AnyOutcome] = {}
        unread = [folder for folder in folders if folder.resolve() not in self._read]
        for run in by_severity(map(self._run, unread)):
            if _identity(run) not in named or run.status == "BROKEN":
                found.setdefault(_identity(run), run)
        for run in sorted(found.values(), key=lambda run: run.started or 0):
            self._add(replace(run, agent=run.agent or "(unreadable)", scenario=run.scenario or NO_SCENARIO))

    def cells(self, gate: float | None) -> tuple[PairingTally[AnyOutcome], ...]:
        agents = {agent: place for place, agent in enumerate(dict.fromkeys(key[0] for key in self._runs))}
        return tuple(
            PairingTally(
                tuple(runs), *key, self._gates.get(key, 1.0) if gate is None else gate, self._elsewhere[key]
            )
            for key, runs in sorted(self._runs.items(), key=lambda each: agents[each[0][0]])
        )

    def _add(self, run: AnyOutcome, gate: float | None = None) -> None:
        key = run.agent, run.scenario
        self._runs.setdefault(key, []).append(run)
        if gate is not None:
            self._gates[key] = max(gate, self._gates.get(key, 0))

    def _run(self, folder: Path) -> AnyOutcome:
        if (key := folder.resolve()) not in self._read:
            self._read[key] = self._reader(folder, self.size)
        return self._read[key]


def _identity(run: Outcome) -> tuple[str, float | None]:
    """Two machines may well give two runs the same id."""
    return run.id, run.started


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"
