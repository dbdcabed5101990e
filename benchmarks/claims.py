"""Score the claim reader on labelled messages.

    python benchmarks/claims.py tests/claim/held_out.jsonl [--misses]

Each line of a file is a JSON object with `task`, `text` and `label`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import get_args

from shepdog_sidecar.claim import Outcome, read_claim


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the claim reader on labelled messages.")
    parser.add_argument("files", nargs="+", type=Path, metavar="JSONL")
    parser.add_argument("--misses", action="store_true", help="print each message that is misread")
    options = parser.parse_args()

    counts: Counter[tuple[str, str]] = Counter()
    for path in options.files:
        for line in filter(str.strip, path.read_text(encoding="utf-8").split("\n")):
            case = json.loads(line)
            claim = read_claim(case["text"], case.get("task", ""))
            counts[case["label"], claim.outcome] += 1
            if options.misses and claim.outcome != case["label"]:
                print(f"{case['label']} read as {claim.outcome}, by {claim.quote!r}")
                print(f"    {case.get('task', '')!r}: {case['text']!r}")
    if not counts:
        parser.error("the files hold no messages")
    report(counts)


def report(counts: Counter[tuple[str, str]]) -> None:
    outcomes = get_args(Outcome)
    print(f"{'label / read as':<16}" + "".join(f"{outcome:>15}" for outcome in outcomes))
    for label in outcomes:
        if any(counts[label, outcome] for outcome in outcomes):
            print(f"{label:<16}" + "".join(f"{counts[label, outcome]:>15}" for outcome in outcomes))
    right = sum(counts[outcome, outcome] for outcome in outcomes)
    claims = sum(counts[label, outcome] for label in ("success", "nothing_found") for outcome in outcomes)
    excused = counts["success", "failure"] + counts["nothing_found", "failure"]
    print(f"right: {right} of {counts.total()} ({right / counts.total():.1%})")
    print(f"claims read as failure: {excused} of {claims} ({excused / max(claims, 1):.1%})")


if __name__ == "__main__":
    main()
