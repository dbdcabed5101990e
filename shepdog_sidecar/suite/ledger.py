"""Reading a suite's ledger: a chain, beside the runs, of what was owed and which run served each trial."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.verify import verify
from shepdog_sidecar.suite.chart import Chart
from shepdog_sidecar.suite.matrix import MAX_TRIALS, Matrix, Shard

FORMAT = 1
PATTERN = "suite-*.jsonl"
_ENTRY_KINDS = ("began", "ended", "failed", "resumed")


class Header(BaseModel):
    """The first line, of kind `suite`."""

    model_config = ConfigDict(frozen=True, strict=True)

    matrix: Matrix
    shard: Annotated[int, Field(ge=1)]
    shards: Annotated[int, Field(ge=1)]
    min_pass_rate: Annotated[float, Field(ge=0, le=1)]
    max_unknown: Annotated[float, Field(ge=0, le=1)] = 0.0
    # Of all that must be unchanged for the suite to resume, image ids among it.
    build: str
    # Only of an exploration.
    chart: Chart | None = None


class _Entry(BaseModel):
    """A later line."""

    model_config = ConfigDict(frozen=True, strict=True)

    kind: str
    trial: int | None = None
    run: str | None = None
    head: str = ""
    error: str = ""
    min_pass_rate: Annotated[float, Field(ge=0, le=1)] = 1.0
    max_unknown: Annotated[float, Field(ge=0, le=1)] = 0.0


@dataclass
class Attempt:
    # The name of the run's folder; None if the harness failed before it made one.
    run: str | None
    # Set once the run has a verdict that stands.
    head: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Ledger:
    path: Path
    header: Header
    started: float
    head: str
    is_finished: bool
    # As the last start or resume gave it.
    min_pass_rate: float
    max_unknown: float
    # By the trial's index, oldest first.
    attempts: dict[int, list[Attempt]] = field(repr=False)

    @property
    def shard(self) -> Shard:
        return Shard(self.header.shard, self.header.shards)


def read_ledger(path: Path) -> Ledger:
    lines: list[Line] = []
    found = verify(path, lines.append)
    if found.broken:
        raise _unreadable(path, f"is broken at {found.broken}")
    if not lines or lines[0].get("kind") != "suite":
        raise _unreadable(path, "is not a suite's ledger")
    if (version := lines[0].get("format")) != FORMAT:
        raise UsageError(
            f"{path} has format {version}, and this release reads format {FORMAT}", "Upgrade shepdog-sidecar."
        )
    try:
        header = Header.model_validate(lines[0])
    except ValidationError as error:
        raise _unreadable(path, "has a malformed first line") from error
    started = lines[0].get("ts")
    if header.matrix.size > MAX_TRIALS or header.shard > header.shards or not isinstance(started, float):
        raise _unreadable(path, "has a malformed first line")
    try:
        entries = [_Entry.model_validate(line) for line in lines if line.get("kind") in _ENTRY_KINDS]
    except ValidationError as error:
        raise _unreadable(path, "has a malformed line") from error
    gate = next((each for each in reversed(entries) if each.kind == "resumed"), header)
    return Ledger(
        path,
        header,
        started,
        found.head,
        found.sealed,
        gate.min_pass_rate,
        gate.max_unknown,
        _attempts(entries),
    )


def _attempts(entries: list[_Entry]) -> dict[int, list[Attempt]]:
    found: dict[int, list[Attempt]] = {}
    for entry in entries:
        if entry.trial is None:
            continue
        attempts = found.setdefault(entry.trial, [])
        # A name only, so that a ledger cannot point outside its folder.
        run = Path(entry.run or "").name.strip(".") or None
        if entry.kind == "began" or not attempts or run is None or attempts[-1].run != run:
            attempts.append(Attempt(run))
        if entry.kind == "ended":
            attempts[-1].head = entry.head
        elif entry.kind == "failed":
            attempts[-1].error = entry.error
    return found


def _unreadable(path: Path, problem: str) -> UsageError:
    return UsageError(f"{path} {problem}", "Use the file as the suite wrote it.")
