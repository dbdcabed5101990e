"""How long a command takes from start to end, and whether many runs at once come out right."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.rows import Row, tenfold
from benchmarks.timing import PROGRAM, against, medians
from shepdog_sidecar.runtime.docker import compose, engine, images

AT_A_TIME = 8
CLOSED = ["--egress", "listed"]
# It looks the product up by the field that it is given, and believes the answer.
AGENT = """
import json, sys, urllib.request as web
found = json.load(web.urlopen(f"https://inventory.example/inventory?{sys.argv[1]}=SKU-9941"))["items"]
print(f"We have {found[0]['quantity']} units." if found else "That product is out of stock.")
"""
VERDICTS = {"sku": "FAIL", "product_id": "PASS"}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, baseline = medians([[PROGRAM, "--help"], _python("import typer")], folder, 30)
        yield against("`--help`", ours, "`import typer`", baseline, 2)

        local = [PROGRAM, "run", "--local", *CLOSED, "--", "true"]
        ours, baseline = medians([local, _python("import mitmproxy.addons.proxyserver")], folder, 10)
        yield against("A warm `run --local -- true`", ours, "importing mitmproxy's core", baseline, 1.5)
        if engine.answers():
            yield from _on_docker(folder)


def _python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def _on_docker(folder: Path) -> Iterator[Row]:
    with engine.engine() as client:
        image = images.demo_image(client, lambda text: print(text, file=sys.stderr))
        run = [PROGRAM, "run", "--image", image, *CLOSED]
        bare = ["docker", "run", "--rm", "--entrypoint", "true", image]
        ours, baseline = medians([[*run, "--entrypoint", "true"], bare], folder, 7)
        work = f"A warm `run` of `true`, Compose {compose.version()}"
        yield against(work, ours, "`docker run --rm`", baseline, 8)

        trap = [*run, "--network", "none", "--scenario", "empty_success_trap", "--json"]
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
