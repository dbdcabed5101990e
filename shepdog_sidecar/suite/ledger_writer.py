"""Writing a suite's ledger, and finding the one to resume."""

import secrets
import threading
import time
from pathlib import Path

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.resume import resume
from shepdog_sidecar.suite.ledger import FORMAT, PATTERN, Header, Ledger, read_ledger
from shepdog_sidecar.suite.matrix import Trial
from shepdog_sidecar.version import VERSION


def latest_start(records: Path, header: Header) -> Ledger | None:
    """Of this very suite and shard."""
    starts = []
    for path in records.glob(PATTERN):
        # Only this suite's own ledgers are read, so another's broken one is no obstacle.
        if path.stem.endswith(_suffix(header)) and path.stat().st_size:
            try:
                starts.append(read_ledger(path))
            except UsageError as error:
                raise UsageError(error.problem, "Move it aside, or start over with --fresh.") from error
    return max(starts, key=lambda ledger: ledger.started, default=None)


def _suffix(header: Header) -> str:
    return f"-{header.matrix.key[:8]}-{header.shard}of{header.shards}"


class LedgerWriter:
    """The only writer of a ledger, for as long as the process lives. Trials' threads share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        try:
            self._chain = resume(path, "shepdog-sidecar", None)
        except UsageError as error:
            raise UsageError(error.problem, "Wait for it, or give another --records folder.") from error

    @classmethod
    def begin(cls, records: Path, header: Header) -> "LedgerWriter":
        started = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        writer = cls(records / f"suite-{started}-{secrets.token_hex(2)}{_suffix(header)}.jsonl")
        writer._write("suite", {"format": FORMAT, "version": VERSION, **header.model_dump()})
        return writer

    def resumed(self, header: Header) -> None:
        self._write("resumed", {"min_pass_rate": header.min_pass_rate, "max_unknown": header.max_unknown})

    def began(self, trial: Trial, run: Path) -> None:
        self._write("began", {"trial": trial.index, "run": run.name})

    def ended(self, trial: Trial, run: Path, head: str) -> None:
        self._write("ended", {"trial": trial.index, "run": run.name, "head": head})

    def failed(self, trial: Trial, run: Path | None, error: str) -> None:
        self._write("failed", {"trial": trial.index, "run": run and run.name, "error": error})

    def seal(self) -> None:
        self._chain.seal({})

    def _write(self, kind: str, fields: Line) -> None:
        with self._lock:
            self._chain.append(kind, fields)
            # A trial that the ledger does not know of could be rolled again.
            if self._chain.is_behind:
                raise HarnessError(f"Cannot write {self.path}", "Make room, and run the suite again.")
