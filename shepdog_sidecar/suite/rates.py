"""A share of trials, with what so few trials can say about it."""

import math
from dataclasses import dataclass
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    hits: int
    of: int

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval. Unlike the normal one, it does not shrink to nothing at 0 or at all."""
        if not self.of:
            return 0.0, 1.0
        centre = self.hits + _Z**2 / 2
        spread = _Z * math.sqrt(self.hits * (self.of - self.hits) / self.of + _Z**2 / 4)
        low, high = ((centre + side) / (self.of + _Z**2) for side in (-spread, spread))
        return low if self.hits else 0.0, high if self.hits < self.of else 1.0

    @property
    def percent(self) -> str:
        return "-" if self.value is None else f"{_percent(self.value)}%"

    @property
    def span(self) -> str:
        return "{}–{}%".format(*map(_percent, self.interval)) if self.of else "-"

    @property
    def fraction(self) -> str:
        return f"{self.hits}/{self.of}" if self.of else "-"


def _percent(share: float) -> int:
    """Only all is 100, and only none is 0."""
    return round(share * 100) if share in (0, 1) else min(99, max(1, round(share * 100)))
