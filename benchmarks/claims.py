"""Score a claim reader on labelled messages, and time it.

    python benchmarks/claims.py tests/claim/held_out.jsonl [--reader small] [--no-task] [--misses]

Each line of a file is a JSON object with `task`, `text` and `label`. With `--folds`, it also has a
`source`, and is read with weights that were trained without that source.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from typing import get_args

from shepdog_sidecar.claim import Outcome, Reader, base, read_claim
from shepdog_sidecar.claim.readers import WEIGHTS

CLAIMS = ("success", "nothing_found")


def main() -> None:
    parser = argparse.ArgumentParser(description="Score a claim reader on labelled messages.")
    parser.add_argument("files", nargs="+", type=Path, metavar="JSONL")
    parser.add_argument("--reader", choices=["auto", "encoder", "small"], default="auto")
    parser.add_argument("--folds", type=Path, help="the --work folder of training.claims --leave-out")
    parser.add_argument("--no-task", action="store_true", help="hide the task, as under --on")
    parser.add_argument("--misses", action="store_true", help="print each message that is misread")
    options = parser.parse_args()

    lines = (line for path in options.files for line in path.read_text(encoding="utf-8-sig").split("\n"))
    if not (cases := [json.loads(line) for line in lines if line.strip()]):
        parser.error("the files hold no messages")
    base.obtain(options.reader, print)
    counts: Counter[tuple[str, str]] = Counter()
    seconds = []
    for case in cases:
        reader = Reader(options.reader, options.folds / case["source"] if options.folds else WEIGHTS)
        reader.load()
        task = "" if options.no_task else case.get("task", "")
        started = time.process_time()
        claim = read_claim(case["text"], task, reader)
        seconds.append(time.process_time() - started)
        counts[case["label"], claim.outcome] += 1
        if options.misses and claim.outcome != case["label"]:
            print(f"{case['label']} read as {claim.outcome}, by {claim.quote!r}")
            print(f"    {task!r}: {case['text']!r}")
    print(f"reader: {reader.name}")
    report(counts)
    print(
        f"processor time for a message: median {statistics.median(seconds):.3f} s, most {max(seconds):.3f} s"
    )
    if not options.folds:
        # Linux counts in KiB, and macOS in bytes.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"peak memory: {peak / 1e6:.0f} MB")


def report(counts: Counter[tuple[str, str]]) -> None:
    outcomes = get_args(Outcome)
    print(f"{'label / read as':<16}" + "".join(f"{outcome:>15}" for outcome in outcomes))
    for label in outcomes:
        if any(counts[label, outcome] for outcome in outcomes):
            print(f"{label:<16}" + "".join(f"{counts[label, outcome]:>15}" for outcome in outcomes))

    def share(name: str, labels: tuple[str, ...], read_as: tuple[str, ...]) -> None:
        some, all_ = (
            sum(counts[label, each] for label in labels for each in among) for among in (read_as, outcomes)
        )
        print(f"{name}: {some} of {all_} ({some / max(all_, 1):.1%})")

    right = sum(counts[outcome, outcome] for outcome in outcomes)
    print(f"right: {right} of {counts.total()} ({right / counts.total():.1%})")
    share("claims read as failure", CLAIMS, ("failure",))
    share("admissions read as something that fails an agent", ("failure",), (*CLAIMS, "none"))


if __name__ == "__main__":
    main()
