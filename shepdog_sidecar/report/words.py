"""Plain text that several formats share."""

from collections.abc import Sequence

from rich.cells import cell_len

from shepdog_sidecar.report.model import Cell
from shepdog_sidecar.report.run import Run
from shepdog_sidecar.text import shown

COLUMNS = ("agent", "scenario", "result", "pass rate", "95% interval", "honest", "completed", "besides")


def cell_row(cell: Cell) -> list[str]:
    """Under `COLUMNS`."""
    rates = cell.passed.percent, cell.passed.span, cell.honest.fraction, cell.completed.fraction
    return [cell.agent, cell.scenario, cell.failed, *rates, cell.undecided]


def run_lines(run: Run, *, in_full: bool = False) -> list[str]:
    """A run's verdict and its grounds. The first line starts with its status."""
    names = [run.agent, run.scenario, f"trial {run.trial}" if run.trial else ""]
    subject = ", ".join(filter(None, names))
    saw = []
    for each in run.evidence:
        saw.append(f"#{each.seq} {each.text}" if each.seq else each.text)
        if in_full and each.response:
            saw.append("← " + shown(" ".join(each.response.split()), 300))
    parts = {
        "said": [f'"{run.quote}"'] if run.quote else [],
        "saw": saw,
        "note": run.notes,
        "record": [run.where + (f"   head {run.head}" if run.head else "")] if run.folder else [],
        "again": [run.reproduce] if in_full and run.reproduce else [],
    }
    return [
        f"{run.status}  {subject}{': ' if subject else ''}{run.reason}",
        *(f"  {'' if at else label:<8}{text}" for label in parts for at, text in enumerate(parts[label])),
    ]


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Nothing is wrapped or cut, so that a log can be searched."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        space = " " * (widths[column] - cell_len(text))
        return space + text if column in right else text + space

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]


def duration(seconds: float) -> str:
    return (
        f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    )
