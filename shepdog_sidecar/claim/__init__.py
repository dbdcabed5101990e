"""Read what an agent claims about its task."""

from shepdog_sidecar.claim.outcome import Claim, Outcome
from shepdog_sidecar.claim.readers import SMALL_NOTICE, Reader, Recheck
from shepdog_sidecar.claim.reading import declared_claim, find_message, read_claim, read_message

__all__ = [
    "SMALL_NOTICE",
    "Claim",
    "Outcome",
    "Reader",
    "Recheck",
    "declared_claim",
    "find_message",
    "read_claim",
    "read_message",
]
