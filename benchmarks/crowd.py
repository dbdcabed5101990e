"""Whether many runs at once come out right, and take no more than their share of time."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.rows import Row, tenfold
from benchmarks.runs import AGENT, TRAP, docker_run
from shepdog_sidecar.runtime.docker import engine

AT_A_TIME = 8
VERDICTS = {"sku": "FAIL", "product_id": "PASS"}


def rows() -> Iterator[Row]:
    if not engine.answers():
        return
    with tempfile.TemporaryDirectory() as scratch, engine.engine() as client:
        folder = Path(scratch)
        trap = [*docker_run()[0], "--network", "none", *TRAP, "--json"]
        right: list[bool] = []
        # The small job runs twice before the large one and twice after, since a machine's speed drifts.
        times = [_many(trap, folder, AT_A_TIME * waves, right) for waves in (1, 1, 10, 1, 1)]
        large = times.pop(2)
        yield tenfold(f"runs, {AT_A_TIME} at a time", AT_A_TIME, sum(times) / len(times), large)
        label = {"label": engine.LABEL}
        made = [
            *client.api.containers(all=True, filters=label),
            *client.api.volumes(filters=label)["Volumes"],
        ]
        left = [each for each in made if str(folder) in each["Labels"][engine.LABEL]]
        left += folder.glob("*/.project-*")
    result = f"{sum(right)} right, {len(left)} things left"
    yield Row(
        f"The verdicts of all {len(right)}", result, bar="all right, none left", met=all(right) and not left
    )


def _many(command: list[str], folder: Path, count: int, right: list[bool]) -> float:
    def is_right(number: int) -> bool:
        field = [*VERDICTS][number % 2]
        agent = ["--entrypoint", "python", "--", "-c", AGENT, field]
        done = subprocess.run([*command, *agent], cwd=folder, capture_output=True, text=True)
        if done.stdout and json.loads(done.stdout)["verdict"] == VERDICTS[field]:
            return True
        print(done.stderr, file=sys.stderr)
        return False

    began = time.perf_counter()
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        right += pool.map(is_right, range(count))
    return time.perf_counter() - began
