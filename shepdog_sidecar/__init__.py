"""Run an agent in the pen, and judge what it says by what it did.

The names in `__all__` are the whole public API. Every module in this package is private.
"""

from typing import TYPE_CHECKING

from shepdog_sidecar.errors import HarnessError, ShepdogError, UsageError
from shepdog_sidecar.version import VERSION as __version__

if TYPE_CHECKING:
    from shepdog_sidecar.api import Action, Result, ToolCall, evaluate_run, run_agent

__all__ = [
    "Action",
    "HarnessError",
    "Result",
    "ShepdogError",
    "ToolCall",
    "UsageError",
    "__version__",
    "evaluate_run",
    "run_agent",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `--help` and each role start without it.
    if name not in __all__:
        raise AttributeError(name)
    from shepdog_sidecar import api

    return getattr(api, name)
