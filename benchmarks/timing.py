"""Timing whole commands, in turn, so that a drift in the machine's speed falls on all alike."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rows import Row

PROGRAM = str(Path(sys.executable).with_name("shepdog-sidecar"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def cost(command: list, folder: Path, code: int = 0) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != code:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def medians(commands: list[list], folder: Path, rounds: int) -> list[float]:
    """The first round only warms the caches."""
    times = [[cost(command, folder).seconds for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(each) for each in zip(*times[1:], strict=True)]


def against(work: str, ours: float, name: str, baseline: float, bar: float | None) -> Row:
    ratio = ours / baseline
    limit, met = (f"at most {bar:g}×", ratio <= bar) if bar else ("", None)
    return Row(work, f"{ours:.3g} s", f"{name}: {baseline:.3g} s", f"{ratio:.2f}×", limit, met)
