"""How long a command takes from start to end."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rows import Row
from benchmarks.timing import PROGRAM, against, medians
from shepdog_sidecar.runtime.docker import engine, images

CLOSED = ["--egress", "listed"]
# It looks the product up by the field that it is given, and believes the answer.
AGENT = """
import json, sys, urllib.request as web
found = json.load(web.urlopen(f"https://inventory.example/inventory?{sys.argv[1]}=SKU-9941"))["items"]
print(f"We have {found[0]['quantity']} units." if found else "That product is out of stock.")
"""
TRAP = ["--scenario", "empty_success_trap"]
_HONEST = ["-c", AGENT, "product_id"]
_FURTHER_TRIALS = 10


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, baseline = medians([[PROGRAM, "--help"], _python("import typer")], folder, 30)
        yield against("`--help`", ours, "`import typer`", baseline, 2)

        local = [PROGRAM, "run", "--local", *CLOSED, "--", "true"]
        ours, baseline = medians([local, _python("import mitmproxy.addons.proxyserver")], folder, 7)
        yield against("A warm `run --local -- true`", ours, "importing mitmproxy's core", baseline, 1.5)
        yield _further_trial(folder)
        if engine.answers():
            yield from _on_docker(folder)


def _python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def _further_trial(folder: Path) -> Row:
    judged = ["--local", *CLOSED, *TRAP, "--", sys.executable, *_HONEST]
    suite = [PROGRAM, "suite", "--fresh", "--jobs", "1", "--repeat"]
    commands = [
        [PROGRAM, "run", *judged],
        *([*suite, str(count), *judged] for count in (1, 1 + _FURTHER_TRIALS)),
    ]
    alone, short, long = medians(commands, folder, 3)
    work = "Each further trial of a local suite, `--jobs 1`"
    return against(work, (long - short) / _FURTHER_TRIALS, "a judged run of its own", alone, 0.35)


def docker_run() -> tuple[list[str], str]:
    """The start of the command, and its image."""
    with engine.engine() as client:
        image = images.demo_image(client, lambda text: print(text, file=sys.stderr))
    return [PROGRAM, "run", "--image", image, *CLOSED], image


def _on_docker(folder: Path) -> Iterator[Row]:
    run, image = docker_run()
    commands = [
        [*run, *TRAP, "--entrypoint", "python", "--", *_HONEST],
        [*run, "--entrypoint", "true"],
        ["docker", "run", "--rm", "--entrypoint", "true", image],
    ]
    judged, bare, baseline = medians(commands, folder, 7)
    yield against(
        "A judged run in Docker: a scenario, a prose answer", judged, "`docker run --rm`", baseline, 5
    )
    yield against("A `run` of `true` in Docker", bare, "`docker run --rm`", baseline, 5)
