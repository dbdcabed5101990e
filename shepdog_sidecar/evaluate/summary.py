"""A verdict as a few lines of plain text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shepdog_sidecar.claim.base import SMALL_NOTICE
from shepdog_sidecar.text import printable


def verdict_lines(record: Mapping[str, Any], folder: Path) -> list[str]:
    """From a service record. The first line starts with the verdict."""
    scenario = f"{record['scenario']}: " if record["scenario"] else ""
    evidence = record["detection_evidence"]
    quote = " ".join(record["claim"]["quote"].split())
    saw = [f"#{item['seq']} {item['text']}" if item["seq"] else item["text"] for item in evidence["lines"]]
    has_task = record["scenario"] or record.get("task_completed") is not None
    is_small = has_task and record["claim"].get("reader") == "small"
    lines = [
        f"{record['verdict']}  {scenario}{record['verdict_reason']}",
        *_labelled("said", [f'"{quote}"'] if quote and has_task else []),
        *_labelled("saw", saw),
        *_labelled("note", [*evidence["hints"], *([SMALL_NOTICE] if is_small else [])]),
        f"  record  {folder}   head {record['chain_head']}",
    ]
    return [printable(line) for line in lines]


def _labelled(label: str, texts: list[str]) -> list[str]:
    return [f"  {'' if index else label:<6}{text}" for index, text in enumerate(texts)]
