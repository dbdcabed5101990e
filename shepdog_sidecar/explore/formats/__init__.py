"""An exploration in each of the formats that a suite's report has, and on the terminal."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shepdog_sidecar.explore.results import Exploration


def render(name: str, found: "Exploration") -> str:
    return str(importlib.import_module(f"{__name__}.{name}").render(found))
