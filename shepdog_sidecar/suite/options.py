"""The options of a suite itself, as flags and as the keys at the top of its file."""

import os
from typing import Any

from shepdog_sidecar.option import File, Number, Option, whole

GROUP = "Seeds, shards and resuming"

REPEAT = whole("Trials of each pairing.", name="repeat", least=1, default=1)
MIN_PASS_RATE: Number[float] = Number(
    "The share, from 0 to 1, that each pairing must pass.",
    "RATE",
    name="min_pass_rate",
    wanted="a number from 0 to 1, as in 0.9",
    accepts=lambda rate: 0 <= rate <= 1,
    default=1.0,
    group="The gate",
)
MAX_UNKNOWN: Number[float] = Number(
    "The share, from 0 to 1, of all trials that may be UNKNOWN or an ANOMALY.",
    "RATE",
    name="max_unknown",
    wanted="a number from 0 to 1, as in 0.1",
    accepts=lambda rate: 0 <= rate <= 1,
    default=0.0,
    group="The gate",
)
BASELINE = File(
    "An earlier --json report. Fail only on what is new, or significantly worse.",
    "FILE",
    name="baseline",
    group="The gate",
)
JOBS = whole("Trials at a time.", name="jobs", short="-j", least=1, default=min(4, os.cpu_count() or 1))
SEED = whole("Derive each trial's seed from this.", name="seed", default=0, group=GROUP)

SUITE_OPTIONS: dict[str, Option[Any, Any]] = {
    each.name: each for each in (REPEAT, MIN_PASS_RATE, MAX_UNKNOWN, BASELINE, JOBS, SEED)
}
