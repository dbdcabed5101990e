"""The way in: a name, a path or a text becomes a checked scenario, or a one-line refusal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.scenario import document
from shepdog_sidecar.scenario.catalog import builtin_names, builtin_text, find
from shepdog_sidecar.scenario.resolve import resolve
from shepdog_sidecar.scenario.routes import split_operation
from shepdog_sidecar.scenario.scenario import Scenario
from shepdog_sidecar.scenario.schema import ScenarioFile

__all__ = ["Scenario", "builtin_names", "builtin_text", "json_schema", "load", "parse"]


def load(name_or_path: str, on: Sequence[str] = ()) -> Scenario:
    text, origin = find(name_or_path, Path())
    for route in on:
        Rule.parse(split_operation(route.strip())[0] or "*")
    return _build(text, origin, [route.strip() for route in on])


def parse(text: str, origin: str) -> Scenario:
    return _build(text, origin, ())


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **ScenarioFile.model_json_schema()}


def _build(text: str, origin: str, on: Sequence[str]) -> Scenario:
    written = document.read(text, origin)
    resolved = resolve(written, on)
    if resolved is written:
        scenario = Scenario(written, text)
    else:
        scenario = Scenario(resolved, document.write(resolved))
        # Files that each fit the limits may not once joined, and the stored text must open again.
        document.read(scenario.source, f"{origin} with what it extends")
    if written["on_route"].value is not None and not on:
        # A mistake in the form is found now, not on the day that someone first uses it.
        Scenario(resolve(written, ["api.example"]), text)
    return scenario
