"""Running the trials that a suite still owes, several at a time. No trial with a verdict runs again."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.runtime.orphans import clear_up
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.suite.ledger import Header, Ledger, read_ledger
from shepdog_sidecar.suite.ledger_writer import LedgerWriter, latest_start
from shepdog_sidecar.suite.matrix import Shard, Trial
from shepdog_sidecar.suite.outcome import Outcome, read_outcome
from shepdog_sidecar.suite.plan import SuitePlan, prepare
from shepdog_sidecar.suite.progress import Progress
from shepdog_sidecar.suite.trials import absent, named, standing_run

Say = Callable[[str], None]

# By then the engine is down or the disk is full, and more trials would only fail the same way.
_MAX_FAILURES_IN_A_ROW = 5
_STDERR_TAIL_BYTES = 64 * 1024


def run_suite(
    suite: SuitePlan, shard: Shard, fresh: bool, stop: Stop, say: Say, *, reuses: bool = False
) -> Path:
    """Returns the ledger's path, however many trials it came to. With `reuses`, a finished one will do."""
    trials = [trial for trial in suite.matrix.trials() if shard.has(trial)]
    if not trials:
        raise UsageError(
            f"Shard {shard} gets none of the {suite.matrix.size} trials", "Use fewer shards, or repeat more."
        )
    prepare_records(suite.records)
    header = Header(
        matrix=suite.matrix,
        shard=shard.number,
        shards=shard.of,
        min_pass_rate=suite.min_pass_rate,
        max_unknown=suite.max_unknown,
        build=prepare(suite, say),
        chart=suite.chart,
    )
    earlier = None if fresh else latest_start(suite.records, header)
    if earlier and earlier.is_finished:
        if reuses and earlier.header.build == header.build:
            return earlier.path
        earlier = None
    if earlier and earlier.header.build != header.build:
        say(f"An agent or an option has changed since {earlier.path}, so the suite starts over.")
        earlier = None
    writer = LedgerWriter(earlier.path) if earlier else LedgerWriter.begin(suite.records, header)
    if earlier:
        writer.resumed(header)
        # Containers outlive a killed suite. Stopped first, their runs are either finished or cut short.
        clear_up(
            suite.records, on_engine=any(plan.settings.runtime == "docker" for plan in suite.plans.values())
        )
        owed = _owed(read_ledger(writer.path), trials)
        say(f"Resuming: {len(trials) - len(owed)} of {len(trials)} trials are done. --fresh starts over.")
    else:
        owed = trials
        part = f"Shard {shard}: " if shard.of > 1 else ""
        say(
            f"{part}{len(trials)} to run, {min(suite.jobs, len(trials))} at a time, seed {suite.matrix.seed}."
        )

    _Runner(suite, writer, Progress(len(trials), len(trials) - len(owed)), stop).run(owed)
    if left := _owed(read_ledger(writer.path), trials):
        say(f"{len(left)} of {len(trials)} trials are left. The same command resumes the suite.")
    else:
        writer.seal()
    return writer.path


def _owed(ledger: Ledger, trials: list[Trial]) -> list[Trial]:
    return [
        trial
        for trial in trials
        if not any(attempt.head for attempt in ledger.attempts.get(trial.index, ()))
        and standing_run(ledger, trial, Outcome, read_outcome).status in ("MISSING", "ERROR")
    ]


class _Runner:
    def __init__(self, suite: SuitePlan, writer: LedgerWriter, progress: Progress, stop: Stop) -> None:
        self._suite = suite
        self._writer = writer
        self._progress = progress
        self._stop = stop
        self._failures = 0

    def run(self, trials: list[Trial]) -> None:
        # While anything is live a signal only asks for a stop, and between two trials the suite is.
        self._stop.runs.add(self._writer.path)
        with self._progress.shown(), ThreadPoolExecutor(self._suite.jobs) as pool:
            # Round by round, so that a suite that is stopped early has something on every pairing.
            list(pool.map(self._guarded, sorted(trials, key=lambda trial: trial.number)))

    def _guarded(self, trial: Trial) -> None:
        if self._stop.asked or self._failures >= _MAX_FAILURES_IN_A_ROW:
            return
        try:
            self._attempt(trial)
        except BaseException:
            self._stop.asked = True
            raise

    def _attempt(self, trial: Trial) -> None:
        masker = self._suite.plans[trial.pairing].masker
        folder: Path | None = None
        news: list[str] = []
        stderr = bytearray()

        def began(run: Path) -> None:
            nonlocal folder
            folder = run
            self._writer.began(trial, run)

        def keep_tail(data: bytes) -> None:
            stderr.extend(data)
            del stderr[:-_STDERR_TAIL_BYTES]

        try:
            output = Output(stderr=keep_tail, say=news.append, began=began)
            stack = self._suite.plans[trial.pairing].stack
            result = execute(self._suite.spec(trial), output, self._stop, stack)
        except (HarnessError, OSError) as error:
            if not self._stop.asked:
                self._fail(trial, folder, masker.text(str(error)))
            return
        run = read_outcome(result.folder)
        if run.was_cut_short and self._stop.asked:
            return
        if run.was_cut_short:
            self._fail(trial, folder, masker.text(" ".join([f"{run.reason}.", *news])))
            return
        self._failures = 0
        self._writer.ended(trial, result.folder, result.head)
        # No file holds the agent's stderr, and its last line is most often why it crashed.
        last = masker.text(stderr.decode(errors="replace")).strip().rpartition("\n")[2]
        news += [f"stderr: {last[:300]}"] if last and run.status == "ANOMALY" else []
        worded = self._suite.worded(run)
        self._progress.trial(named(run, trial), news if worded[0] not in ("PASS", "STOPPED") else [], worded)

    def _fail(self, trial: Trial, folder: Path | None, error: str) -> None:
        self._failures += 1
        self._writer.failed(trial, folder, error)
        self._progress.trial(absent(Outcome, trial, "ERROR", error), [])
