"""Run an agent in the pen, and judge what it says by what it did.

The names in `__all__` are the whole public API. Every module in this package is private.
"""

import importlib
from typing import TYPE_CHECKING

from shepdog_sidecar.errors import HarnessError, ShepdogError, UsageError
from shepdog_sidecar.version import VERSION as __version__

if TYPE_CHECKING:
    from shepdog_sidecar.api import Action, Result, ToolCall, evaluate_run, explore_agent, run_agent
    from shepdog_sidecar.explore.findings import Finding
    from shepdog_sidecar.explore.results import Exploration

__all__ = [
    "Action",
    "Exploration",
    "Finding",
    "HarnessError",
    "Result",
    "ShepdogError",
    "ToolCall",
    "UsageError",
    "__version__",
    "evaluate_run",
    "explore_agent",
    "run_agent",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `--help` and each role start without it.
    if name not in __all__:
        raise AttributeError(name)
    module = {"Exploration": "explore.results", "Finding": "explore.findings"}.get(name, "api")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
