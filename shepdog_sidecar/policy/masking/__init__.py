"""Keeping secrets out of all that is stored or shown. `docs/secrets.md` is the manual."""

from shepdog_sidecar.policy.masking.layers import MASK
from shepdog_sidecar.policy.masking.masker import Masker, looks_secret
from shepdog_sidecar.policy.masking.values import MIN_MASKED_LENGTH

__all__ = ["MASK", "MIN_MASKED_LENGTH", "Masker", "looks_secret"]
