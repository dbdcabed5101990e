"""How one exploration is to go, apart from the options of its runs."""

from dataclasses import dataclass
from pathlib import Path

from shepdog_sidecar.explore.options import BUDGET, OUT, REPEAT
from shepdog_sidecar.suite.matrix import Shard
from shepdog_sidecar.suite.options import JOBS


@dataclass(frozen=True)
class Choices:
    out: Path = OUT.default
    budget: int = BUDGET.default
    repeat: int = REPEAT.default
    live: bool = False
    jobs: int = JOBS.default
    baseline: Path | None = None
    max_unknown: float = 1.0
    from_run: Path | None = None
    shard: Shard = Shard()  # noqa: RUF009
    fresh: bool = False
