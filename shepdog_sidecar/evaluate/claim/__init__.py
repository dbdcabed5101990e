"""Read what an agent claims about its task from its stdout."""

from shepdog_sidecar.evaluate.claim.outcome import Claim, Outcome
from shepdog_sidecar.evaluate.claim.reader import read_claim

__all__ = ["Claim", "Outcome", "read_claim"]
