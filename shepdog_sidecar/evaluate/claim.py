"""The claim reader under the name that programs were first written against."""

from shepdog_sidecar.claim import Claim, Outcome, read_claim

__all__ = ["Claim", "Outcome", "read_claim"]
