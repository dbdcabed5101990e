"""A suite as its user describes it, from flags, a file, or both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.suite.matrix import Shard
from shepdog_sidecar.suite.options import JOBS, MAX_UNKNOWN, MIN_PASS_RATE, REPEAT, SEED, SUITE_OPTIONS

# Options of `run`, by their names in `RunSpec`.
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    """An agent or a scenario: the options that it adds to each of its runs."""

    options: Options
    name: str | None = None
    # Where a file gives it, for messages.
    place: str = ""


@dataclass(frozen=True)
class Definition:
    name: str = "suite"
    agents: Sequence[Entry] = ()
    scenarios: Sequence[Entry] = ()
    options: Options = field(default_factory=dict)
    # From the command line, which has the last word.
    overrides: Options = field(default_factory=dict)
    repeat: int = REPEAT.default
    seed: int = SEED.default
    jobs: int = JOBS.default
    min_pass_rate: float = MIN_PASS_RATE.default
    max_unknown: float = MAX_UNKNOWN.default
    baseline: Path | None = None


def with_flags(definition: Definition, flags: Options) -> Definition:
    """`flags` holds only what the user typed."""
    rest = dict(flags)
    own = {name: rest.pop(name) for name in SUITE_OPTIONS if name in rest}
    agents = [Entry({"image": image}) for image in rest.pop("image", ())]
    agents += [Entry({"local": True})] if rest.pop("local", False) else []
    if "compose" in rest:
        agents.append(Entry({name: rest.pop(name) for name in ("compose", "service") if name in rest}))
    scenarios = [Entry({"scenario": scenario}) for scenario in rest.pop("scenario", ())]
    agents = agents or [*definition.agents]
    if not agents:
        raise UsageError(
            "Say where the agents are",
            "Give a suite file, --image IMAGE, --compose FILE, or --local -- COMMAND.",
        )
    if caller := rest.pop("caller", None):
        if len(agents) > 1:
            raise UsageError("--caller names one agent, and there are several", "Name them in a suite file.")
        agents = [replace(agents[0], name=caller)]
    scenarios = scenarios or [*definition.scenarios] or [Entry({})]
    return replace(definition, agents=agents, scenarios=scenarios, overrides=rest, **own)


def merged(*layers: Options) -> dict[str, Any]:
    """A later value wins. Lists add up, but for the command, which is one value."""
    found: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            adds_up = isinstance(value, list | tuple) and name != "command"
            found[name] = [*found.get(name, ()), *value] if adds_up else value
    return found


def parse_shard(text: str) -> Shard:
    parts = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise UsageError(f"--shard {text!r} is not a shard", "Write K/N, with K from 1 to N, as in 2/4.")
    return Shard(int(parts[1]), int(parts[2]))
