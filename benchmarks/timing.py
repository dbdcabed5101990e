"""Timing whole commands, in turn, so that a drift in the machine's speed falls on all alike."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.rows import Row

PROGRAM = str(Path(sys.executable).with_name("shepdog-sidecar"))
# A child's peak starts from its parent's, so the command is measured by a small process in between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(command: list, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def peak_mb(command: list, folder: Path) -> float:
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, *command], cwd=folder)) * 1024 / 1e6


def medians(commands: list[list], folder: Path, rounds: int) -> list[float]:
    """The first round only warms the caches."""
    times = [[seconds(command, folder) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(each) for each in zip(*times[1:], strict=True)]


def against(work: str, ours: float, name: str, baseline: float, bar: float | None) -> Row:
    ratio = ours / baseline
    limit, met = (f"at most {bar:g}×", ratio <= bar) if bar else ("", None)
    return Row(work, f"{ours:.3g} s", f"{name}: {baseline:.3g} s", f"{ratio:.2f}×", limit, met)
