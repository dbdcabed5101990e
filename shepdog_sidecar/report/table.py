"""A report for a terminal or a job's log. The verdict comes last, where the eye lands."""

from shepdog_sidecar.report.model import Report
from shepdog_sidecar.report.words import COLUMNS, aligned, cell_row, run_lines

_MAX_RUNS = 5


def table_lines(report: Report) -> list[str]:
    troubled = report.troubled
    lines = [line for run in troubled[:_MAX_RUNS] for line in (*run_lines(run), "")]
    if len(troubled) > _MAX_RUNS:
        lines += [f"{len(troubled) - _MAX_RUNS:,} more did not pass. --html and --json list them all.", ""]
    rows = [["", *COLUMNS], *([cell.verdict, *cell_row(cell)] for cell in report.cells)]
    if not report.total.undecided:
        rows = [row[:-1] for row in rows]
    return [
        *lines,
        *aligned(rows, right=(4, 5, 6, 7)),
        "",
        *report.problems,
        *report.notes,
        *(f"ledger  {path}   head {head}" for path, head in report.ledgers),
        f"{report.verdict}  {report.summary}",
    ]
