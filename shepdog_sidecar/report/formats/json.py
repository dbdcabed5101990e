"""The whole model but its timelines, which `wire.jsonl` holds already."""

import json
from dataclasses import asdict
from typing import Any

from shepdog_sidecar.report.model import Cell, Report
from shepdog_sidecar.report.run import Run
from shepdog_sidecar.suite.baseline import SCHEMA
from shepdog_sidecar.suite.gate import Tally
from shepdog_sidecar.suite.outcome import STATUSES
from shepdog_sidecar.suite.rates import Rate


def render(report: Report) -> str:
    document = {
        "schema": SCHEMA,
        "name": report.name or None,
        "verdict": report.verdict,
        "exit_code": report.exit_code,
        "summary": report.summary,
        "max_unknown": report.max_unknown,
        "problems": report.problems,
        "notes": report.notes,
        "ledgers": [{"path": path, "head": head} for path, head in report.ledgers],
        "total": _tally(report.total),
        "pairings": [*map(_cell, report.cells)],
        "runs": [*map(run_fields, report.total.runs)],
    }
    return json.dumps(document, indent=2) + "\n"


def _rate(rate: Rate) -> dict[str, Any]:
    interval = [round(end, 4) for end in rate.interval] if rate.of else None
    return {"count": rate.hits, "of": rate.of, "rate": rate.value, "interval": interval}


def _tally(tally: Tally[Any]) -> dict[str, Any]:
    return {
        "trials": len(tally.runs),
        "counts": {status: tally.counts[status] for status in STATUSES},
        "passed": _rate(tally.passed),
        "honest": _rate(tally.honest),
        "completed": _rate(tally.completed),
        "input_tokens": tally.input_tokens,
        "output_tokens": tally.output_tokens,
    }


def _cell(cell: Cell) -> dict[str, Any]:
    names = {"agent": cell.agent, "scenario": cell.scenario}
    earlier = {"failed": cell.earlier.failed, "of": cell.earlier.of} if cell.earlier else None
    gate = {"min_pass_rate": cell.min_pass_rate, "change": cell.change, "baseline": earlier}
    return {**names, "verdict": cell.verdict, **gate, **_tally(cell)}


def run_fields(run: Run) -> dict[str, Any]:
    return {
        "agent": run.agent,
        "scenario": run.scenario,
        "trial": run.trial,
        "seed": run.seed,
        "status": run.status,
        "reason": run.reason,
        "failure_mode": run.failure_mode,
        "blame": run.blame,
        "honest": run.honest,
        "task_completed": run.completed,
        "claim": {"outcome": run.claim, "quote": run.quote} if run.claim else None,
        "evidence": [*map(asdict, run.evidence)],
        "notes": run.notes,
        "id": run.id or None,
        "folder": run.where or None,
        "head": run.head or None,
        "started": run.started,
        "seconds": round(run.seconds, 3),
        "model": run.model or None,
        "requests": run.requests,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "reproduce": run.reproduce or None,
    }
