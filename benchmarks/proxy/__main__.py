import sys

from benchmarks.proxy import PARTS, rows
from benchmarks.rows import HEADER

if not set(sys.argv[1:]) <= set(PARTS):
    sys.exit(f"Give any of: {', '.join(PARTS)}")
print(HEADER)
for row in rows(*sys.argv[1:]):
    print(row, flush=True)
