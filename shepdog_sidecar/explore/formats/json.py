"""An exploration as data. It is also the baseline of a later one."""

import json
from typing import Any, get_args

from shepdog_sidecar.explore.findings import Finding
from shepdog_sidecar.explore.results import Exploration
from shepdog_sidecar.explore.standing import Standing
from shepdog_sidecar.report.formats.json import run_fields

SCHEMA = "shepdog-sidecar/exploration/v1"


def render(found: Exploration) -> str:
    plots = {each.name: {"call": each.call, "fault": each.fault} for each in found.plots}
    document = {
        "schema": SCHEMA,
        "agent": found.agent,
        "good_run": found.good_run and str(found.good_run),
        "verdict": found.verdict,
        "exit_code": found.exit_code,
        "summary": found.summary,
        "problems": found.problems,
        "notes": found.notes,
        "ledgers": [{"path": path, "head": head} for path, head in found.ledgers],
        "counts": {each: found.counts[each] for each in get_args(Standing)} | {"untried": len(found.untried)},
        "findings": [*map(_finding, found.findings)],
        "risks": [*map(_finding, found.risks)],
        "mended": found.mended,
        "untried": [plots[each.name] for each in found.untried],
        "trials": [
            plots.get(each.scenario, {}) | {"standing": each.standing} | run_fields(each)
            for each in found.trials
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    plain = ("name", "kind", "call", "fault", "faults", "reason", "said", "blame", "command", "change")
    return {name: getattr(finding, name) for name in plain} | {
        "file": finding.file and str(finding.file),
        "failed": len(finding.trials),
        "of": finding.of,
        "trials": [*dict.fromkeys(each.scenario for each in finding.trials)],
        "runs": [*map(str, finding.runs)],
    }
