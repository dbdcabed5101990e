"""Read what an agent claims about its task."""

from shepdog_sidecar.claim.outcome import Claim, Outcome
from shepdog_sidecar.claim.reader import declared_claim, read_claim, read_message

__all__ = ["Claim", "Outcome", "declared_claim", "read_claim", "read_message"]
