"""`python -m benchmarks [GROUP...]` prints a Markdown table, and exits 1 if a bar is missed."""

import importlib
import sys

from benchmarks.rows import HEADER

GROUPS = ("proxy", "runs", "crowd", "records", "explore")
# It needs root, and the node of tests/engines.
ON_REQUEST = ("cluster",)

chosen = sys.argv[1:] or GROUPS
if not set(chosen) <= {*GROUPS, *ON_REQUEST}:
    sys.exit(f"The groups are: {', '.join(GROUPS + ON_REQUEST)}")
print(HEADER)
missed = False
for group in chosen:
    for row in importlib.import_module(f"benchmarks.{group}").rows():
        print(row, flush=True)
        missed |= row.met is False
sys.exit(missed)
