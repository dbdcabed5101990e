"""What every format is drawn from: a suite's results, with each run in full."""

from collections.abc import Sequence
from pathlib import Path

from shepdog_sidecar.report.run import Run, read_run
from shepdog_sidecar.suite.collect import collect
from shepdog_sidecar.suite.gate import Gate, PairingTally, Results

Report = Results[Run]
Cell = PairingTally[Run]

# Timelines share this many steps, within these bounds for each, so that a page stays quick to open.
_STEPS, _FEWEST_STEPS, _MOST_STEPS = 30_000, 10, 400


def read_report(paths: Sequence[Path], gate: Gate, *, own_shard: bool = False) -> Report:
    def read(folder: Path, among: int) -> Run:
        return read_run(folder, max(_FEWEST_STEPS, min(_MOST_STEPS, _STEPS // among)))

    return collect(paths, Run, read, gate, own_shard=own_shard)
