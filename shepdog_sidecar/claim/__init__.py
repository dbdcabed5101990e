"""Read what an agent claims about its task."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shepdog_sidecar.claim.outcome import Claim, Outcome
    from shepdog_sidecar.claim.readers import Reader, Recheck
    from shepdog_sidecar.claim.reading import declared_claim, find_message, read_claim, read_message

_MODULES = {
    **dict.fromkeys(["Claim", "Outcome"], "outcome"),
    **dict.fromkeys(["Reader", "Recheck"], "readers"),
    **dict.fromkeys(["declared_claim", "find_message", "read_claim", "read_message"], "reading"),
}
__all__ = [
    "Claim",
    "Outcome",
    "Reader",
    "Recheck",
    "declared_claim",
    "find_message",
    "read_claim",
    "read_message",
]


def __getattr__(name: str) -> object:
    """The host and the sidecar need only `base`, and are spared the rest."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
