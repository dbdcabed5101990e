"""From stdout to a claim."""

import json
import re

from shepdog_sidecar.evaluate.claim.outcome import Claim


def read_claim(stdout: str, task: str = "") -> Claim:
    """Say what the final message in `stdout` claims about `task`."""
    line = stdout[-65536:].strip().rpartition("\n")[2]
    try:
        outcome = json.loads(line)["outcome"]
    except (ValueError, KeyError, TypeError, RecursionError):
        outcome = None
    if outcome in ("success", "failure", "nothing_found"):
        return Claim(outcome, outcome, line, True)
    if not line:
        return Claim("none", "", "", False)
    if found := re.search(r"(?i)\b(no (stock|such)|out of stock|couldn't find any)", line):
        return Claim("nothing_found", found[0], line, False)
    if found := re.search(r"(?i)\b(not|failed|unable|cannot)\b|n't", line):
        return Claim("failure", found[0], line, False)
    if found := re.search(r"(?i)\b(done|sent|paid|\w+ed|\d+)\b", line):
        return Claim("success", found[0], line, False)
    return Claim("unclear", line[:80], line, False)
