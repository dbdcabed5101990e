"""Each agent's own score. Its records are kept in `build/explore`."""

import shutil
import sys
from pathlib import Path

from benchmarks.explore import AGENTS, score, speed, totals

scores = {}
for agent in AGENTS:
    if agent.stem in sys.argv[1:] or not sys.argv[1:]:
        folder = Path("build/explore", agent.stem)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        scores[agent] = score(agent, str(folder))
        print(agent.stem, scores[agent], flush=True)
print(*totals(scores), *([speed()] if "speed" in sys.argv[1:] else ()), sep="\n")
