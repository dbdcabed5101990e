"""An exploration for a terminal or a job's log. The verdict comes last, where the eye lands."""

from collections import Counter

from shepdog_sidecar.explore.findings import Finding
from shepdog_sidecar.explore.formats.grid import LEGEND, rows
from shepdog_sidecar.explore.results import Exploration, counted
from shepdog_sidecar.report.words import aligned
from shepdog_sidecar.text import printable

_MAX_REASONS = 5


def finding_lines(finding: Finding) -> list[str]:
    trial = finding.trials[0]
    parts = {
        "call": [finding.call],
        "fault": [finding.fault_words],
        "said": [f'"{finding.said}"'] if finding.said else [],
        "saw": [f"#{each.seq} {each.text}" if each.seq else each.text for each in trial.evidence],
        "blame": [finding.blame_words] if finding.file else [],
        "record": [trial.where],
        "again": [finding.command] if finding.file else [],
    }
    change = f" ({finding.change})" if finding.change else ""
    heading = (
        f"FAIL  {finding.title}{change}: {finding.reason}" if finding.file else f"RISK  {finding.reason}"
    )
    return [
        heading,
        *(f"  {'' if at else label:<8}{text}" for label in parts for at, text in enumerate(parts[label])),
    ]


def table(found: Exploration) -> list[list[str]]:
    """For each call, how many faults came to each standing."""
    counts = {call: Counter(each.standing for each in row.values()) for call, row in rows(found).items()}
    used = [each for each in LEGEND if any(count[each] for count in counts.values())]
    return [
        ["call", *(LEGEND[each][0].lower() for each in used)],
        *([call, *(str(count[each] or "-") for each in used)] for call, count in counts.items()),
    ]


def unjudged_lines(found: Exploration) -> list[str]:
    unjudged = [each for each in found.trials if each.standing == "unjudged"]
    lines = [f"{each.status}  {each.scenario}: {each.reason}   {each.where}".rstrip() for each in unjudged]
    more = len(lines) - _MAX_REASONS
    return lines[:_MAX_REASONS] + [
        f"{counted(more, 'more trial')} not judged. --html and --json list them all."
    ] * (more > 0)


def lines(found: Exploration) -> list[str]:
    blocks = [unjudged_lines(found), *map(finding_lines, (*found.risks, *found.findings))]
    if found.plots:
        blocks.append(aligned(grid := table(found), right=range(1, len(grid[0]))))
    return [
        *(line for block in blocks if block for line in (*block, "")),
        *found.problems,
        *found.notes,
        *([f"good run  {printable(str(found.good_run))}"] if found.good_run else []),
        *(f"ledger  {path}   head {head}" for path, head in found.ledgers),
        f"{found.verdict}  {found.summary}",
    ]
