"""The options of an exploration itself."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from shepdog_sidecar.option import Folder, Option, Switch, whole
from shepdog_sidecar.suite.options import BASELINE, JOBS, MAX_UNKNOWN

OUT = Folder("Save each finding here, as a scenario.", "DIR", name="out", default=Path("shepdog-findings"))
BUDGET = whole("The most trials to run. With 0, only the good run is made.", name="budget", default=200)
REPEAT = whole("Trials of each call and fault.", name="repeat", least=1, default=1)
LIVE = Switch("Run the trials against the real services, and not their recording.", name="live")

EXPLORE_OPTIONS: dict[str, Option[Any, Any]] = {
    each.name: each for each in (OUT, BUDGET, REPEAT, LIVE, JOBS, BASELINE, replace(MAX_UNKNOWN, default=1.0))
}
# An exploration sets these options of `run` itself.
TAKEN = ("cassette_services", "then_live")
