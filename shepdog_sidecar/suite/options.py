"""The options of a suite itself, as flags and as the keys at the top of its file."""

import os
from typing import Any

from shepdog_sidecar.option import Number, Option, whole

GROUP = "Seeds, shards and resuming"

REPEAT = whole("Trials of each pairing.", name="repeat", least=1, default=1)
MIN_PASS_RATE: Number[float] = Number(
    "The share, from 0 to 1, that each pairing must pass.",
    "RATE",
    name="min_pass_rate",
    wanted="a number from 0 to 1, as in 0.9",
    accepts=lambda rate: 0 <= rate <= 1,
    default=1.0,
)
JOBS = whole("Trials at a time.", name="jobs", short="-j", least=1, default=min(4, os.cpu_count() or 1))
SEED = whole("Derive each trial's seed from this.", name="seed", default=0, group=GROUP)

SUITE_OPTIONS: dict[str, Option[Any, Any]] = {each.name: each for each in (REPEAT, MIN_PASS_RATE, JOBS, SEED)}
