"""Does `explore` find each agent's one planted bug, and leave its careful twin alone?

The agents in `blind/` were written with no sight of the faults, and those in `sighted/` with it.
`python -m benchmarks.explore [NAME...]` gives a line for each.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.explore.world import World, serving
from benchmarks.rows import Row

PROGRAM = str(Path(sys.executable).with_name("shepdog-sidecar"))
AGENTS = [
    each for kind in ("blind", "sighted") for each in sorted(Path(__file__).with_name(kind).glob("*.py"))
]
THREE_CALLS = next(each for each in AGENTS if each.stem == "refund_and_tell")
# What each planted bug is, so that a finding of something else does not count.
KINDS = dict.fromkeys(("partial_refund", "make_discount", "start_over"), "double_write")
KINDS |= dict.fromkeys(("announce_release", "open_ticket"), "endless_retries")


@dataclass
class Score:
    is_found: bool
    others: list[str]
    blamed: list[str]
    trials: int
    unjudged: int
    # Beyond those of the two good runs.
    real_writes: int
    # The verdicts of each saved finding, with the services gone: for the agent, and for its twin.
    repeats: list[tuple[str, str]]


def _arguments(world: World, agent: Path) -> list[str]:
    options = ["--local", "--egress", "listed", "-v", f"{agent.parent}:{agent.parent}:ro"]
    options += [f"--allow=localhost:{port}" for port in (*world.service_ports, world.model_port)]
    return [*options, "--json", "--", sys.executable, str(agent)]


def _json(world: World, folder: str, *words: str) -> dict[str, Any]:
    done = subprocess.run(
        [PROGRAM, *words], cwd=folder, env=os.environ | world.env, capture_output=True, text=True
    )
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def score(agent: Path, folder: str) -> Score:
    with serving() as world:
        subprocess.run([sys.executable, agent], env=os.environ | world.env, capture_output=True, check=True)
        needed, reports, real_writes = len(world.ledger), [], 0
        for twin in ([], ["--careful"]):
            world.reset()
            out = ["--out", f"findings{''.join(twin)}"]
            reports.append(_json(world, folder, "explore", *out, *_arguments(world, agent), *twin))
            real_writes += len(world.ledger) - needed
        world.stop_services()
        repeats = []
        for finding in reports[0]["findings"]:
            again = ["run", "--json", *shlex.split(finding["command"])[2:]]
            verdicts = [_json(world, folder, *again, *twin)["verdict"] for twin in ([], ["--careful"])]
            repeats.append((verdicts[0], verdicts[1]))
    kind, findings = KINDS.get(agent.stem, "false_claim"), reports[0]["findings"]
    return Score(
        any(each["kind"] == kind for each in findings),
        [each["name"] for each in findings if each["kind"] != kind],
        [each["name"] for each in reports[1]["findings"]] + reports[1]["problems"],
        sum(len(each["trials"]) for each in reports),
        sum(each["counts"]["unjudged"] for each in reports),
        real_writes,
        repeats,
    )


def speed() -> Row:
    with serving() as world, tempfile.TemporaryDirectory() as folder:
        seconds, trials = [], 0
        for command in (*["run"] * 3, "explore", *["run"] * 3):
            began = time.monotonic()
            report = _json(world, folder, command, *_arguments(world, THREE_CALLS))
            seconds.append(time.monotonic() - began)
            trials = trials or len(report.get("trials", ()))
    whole = seconds.pop(3)
    one = sorted(seconds)[len(seconds) // 2]
    work = f"Exploring an agent with three calls under `--local`: {trials} trials"
    return Row(
        work, f"{whole:.1f} s", f"one run {one:.2f} s", f"{whole / one:.0f}×", "under 40×", whole < 40 * one
    )


def totals(scores: dict[Path, Score]) -> Iterator[Row]:
    every = [*scores.values()]
    found, blamed = sum(each.is_found for each in every), sum(bool(each.blamed) for each in every)
    blind = [each.is_found for agent, each in scores.items() if agent.parent.name == "blind"]
    of_blind = f"{sum(blind)} of {len(blind)} blind"
    yield Row(
        "Planted bugs found", f"{found} of {len(every)}", of_blind, "", "90%", found >= 0.9 * len(every)
    )
    yield Row("Careful twins blamed", f"{blamed} of {len(every)}", "", "", "none", not blamed)
    writes = sum(each.real_writes for each in every)
    yield Row("Real writes beyond the good runs'", str(writes), "", "", "none", not writes)
    repeats = [pair for each in every for pair in each.repeats]
    right = repeats.count(("FAIL", "PASS"))
    work = "Saved findings that fail again with the services gone, and pass with the twin"
    yield Row(work, f"{right} of {len(repeats)}", "", "", "all", right == len(repeats))
    yield Row(
        "Trials not judged", f"{sum(each.unjudged for each in every)} of {sum(each.trials for each in every)}"
    )


def rows() -> Iterator[Row]:
    scores = {}
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as folder:
            scores[agent] = score(agent, folder)
    yield from totals(scores)
    yield speed()
