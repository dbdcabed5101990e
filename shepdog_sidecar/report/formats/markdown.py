"""Markdown for a job's summary. Whatever we did not write is in code, where no markup, link or @ is live."""

import re

from shepdog_sidecar.report.model import Report
from shepdog_sidecar.report.words import COLUMNS, cell_row, run_lines

# GitHub refuses a summary of over 1 MiB.
_MAX_RUNS, _MAX_LINE, _MAX_LINES = 20, 1000, 30
SIGNS = {"PASS": "✅", "FAIL": "❌", "UNKNOWN": "⚠️", "ERROR": "⚠️"}


def render(report: Report) -> str:
    name = f" {code(report.name)}" if report.name else ""
    lines = [f"## {SIGNS[report.verdict]} {report.verdict}{name}: {report.summary}", ""]
    lines += block([*report.problems, *report.notes])
    lines += [row(["", *map(str.capitalize, COLUMNS)]), "|---|---|---|---|--:|--:|--:|--:|---|"]
    for cell in report.cells:
        agent, scenario, *figures = cell_row(cell)
        lines.append(row([f"{SIGNS[cell.verdict]} {cell.verdict}", code(agent), code(scenario), *figures]))
    lines.append("")
    troubled = report.troubled
    for run in troubled[:_MAX_RUNS]:
        lines += block([short(line) for line in run_lines(run, in_full=True)[:_MAX_LINES]])
    if len(troubled) > _MAX_RUNS:
        lines += [f"{len(troubled) - _MAX_RUNS:,} more did not pass. The HTML report lists them all.", ""]
    lines += block([f"ledger  {path}   head {head}" for path, head in report.ledgers])
    return "\n".join(lines)


def short(line: str) -> str:
    if len(line) <= _MAX_LINE:
        return line
    # Half a command is worse than none.
    return (
        "  again   too long to give here; `show` prints it"
        if line.startswith("  again")
        else line[:_MAX_LINE]
    )


def row(texts: list[str]) -> str:
    return "| " + " | ".join(text.replace("|", "\\|") for text in texts) + " |"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max(fewest, *(len(found) + 1 for found in re.findall("`*", text)))


def code(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(lines: list[str]) -> list[str]:
    fence = _ticks("\n".join(lines), 3)
    return [f"{fence}text", *lines, fence, ""] if lines else []
