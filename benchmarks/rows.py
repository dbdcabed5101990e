"""One measured figure, beside its baseline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    # Each of these is text with its unit, such as "1,200 req/s".
    ours: str
    baseline: str = ""
    ratio: str = ""
    bar: str = ""
    # None for a figure that has no bar.
    met: bool | None = None

    def __str__(self) -> str:
        """As a line of a Markdown table."""
        outcome = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"| {' | '.join((self.work, self.ours, self.baseline, self.ratio, self.bar, outcome))} |"


HEADER = "| Work | Ours | Baseline | Ratio | Bar | |\n|---|---|---|---|---|---|"


def tenfold(work: str, count: int, small: float, large: float) -> Row:
    # Work that is exactly linear would otherwise miss the bar on every other run.
    bar = "10× or less, give or take a tenth", large <= 11 * small
    figures = f"{large:.1f} s", f"{count:,}: {small:.2f} s", f"{large / small:.1f}×"
    return Row(f"{10 * count:,} {work}", *figures, *bar)
