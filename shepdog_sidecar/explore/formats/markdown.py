"""Markdown for a job's summary. Whatever we did not write is in code, where no markup, link or @ is live."""

from shepdog_sidecar.explore.formats.terminal import finding_lines, table, unjudged_lines
from shepdog_sidecar.explore.results import Exploration
from shepdog_sidecar.report.formats.markdown import SIGNS, block, code, row, short

# GitHub refuses a summary of over 1 MiB.
_MAX_FINDINGS, _MAX_CALLS = 20, 200


def render(found: Exploration) -> str:
    lines = [f"## {SIGNS[found.verdict]} {found.verdict}: {found.summary}", ""]
    lines += block([*found.problems, *found.notes])
    for each in (*found.findings, *found.risks)[:_MAX_FINDINGS]:
        lines += block([*map(short, finding_lines(each))])
    if found.plots:
        heading, *calls = table(found)
        lines += [row([*map(str.capitalize, heading)]), "|---" + "|--:" * (len(heading) - 1) + "|"]
        lines += [*(row([code(short(call)), *counts]) for call, *counts in calls[:_MAX_CALLS]), ""]
    return "\n".join(lines + block(unjudged_lines(found)))
