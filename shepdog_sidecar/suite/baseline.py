"""An earlier JSON report, and how a pairing has changed since."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.suite.matrix import MAX_TRIALS
from shepdog_sidecar.text import printable, read_text

SCHEMA = "shepdog-sidecar/report/v1"
Change = Literal["new", "worse", "known", "mended"]

MAX_BYTES = 512 * 1024 * 1024
# The chance that agents which have not changed are found worse in any pairing.
FALSE_ALARM = 0.05


@dataclass(frozen=True)
class Earlier:
    """One pairing, as the baseline has it."""

    failed: int = 0
    of: int = 0
    failure_modes: frozenset[str | None] = frozenset()
    # Its share of the chance of a false alarm.
    significance: float = FALSE_ALARM

    def change(self, failed: int, of: int, failure_modes: Collection[str | None]) -> Change:
        """For a pairing that fails now."""
        if not self.failed or not self.failure_modes.issuperset(failure_modes):
            return "new"
        return "worse" if fisher(failed, of, self.failed, self.of) < self.significance else "known"


@dataclass(frozen=True)
class Baseline:
    # By agent and scenario.
    pairings: Mapping[tuple[str, str], Earlier]

    @cached_property
    def agents(self) -> set[str]:
        return {agent for agent, _ in self.pairings}

    def for_agents(self, agents: Collection[str]) -> "Baseline":
        """One agent is compared with one whatever their names: an image's tag changes with each build."""
        if len(agents) != 1 or len(self.agents) != 1:
            return self
        (agent,) = agents
        return Baseline({(agent, scenario): each for (_, scenario), each in self.pairings.items()})


def fisher(failed: int, of: int, failed_before: int, of_before: int) -> float:
    """Fisher's exact test, one-sided: the chance of this many failures or more, were the rates the same."""
    failures = failed + failed_before
    whole = _log_choose(of + of_before, failures)
    return math.fsum(
        math.exp(_log_choose(of, now) + _log_choose(of_before, failures - now) - whole)
        for now in range(failed, min(of, failures) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


_Count = Annotated[int, Field(ge=0, le=100 * MAX_TRIALS)]


class _Rate(BaseModel):
    of: _Count


class _Pairing(BaseModel):
    agent: str
    scenario: str
    counts: dict[str, _Count]
    passed: _Rate

    @property
    def failed(self) -> int:
        return self.counts.get("FAIL", 0)

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.failed > self.passed.of:
            raise ValueError("more runs failed than took place")
        return self


class _Run(BaseModel):
    agent: str
    scenario: str
    status: str
    failure_mode: str | None = None


class _Report(BaseModel):
    format: Literal["shepdog-sidecar/report/v1"] = Field(alias="schema")
    pairings: list[_Pairing]
    runs: list[_Run]


def read_baseline(path: Path) -> Baseline:
    try:
        report = _Report.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(
            f"{path} is not a report that this release reads ({f'{place}: ' if place else ''}{first['msg']})",
            "Give what `suite --json` or `report --json` printed, in another file than this one's output.",
        ) from error
    modes: dict[tuple[str, str], set[str | None]] = {}
    for run in report.runs:
        if run.status == "FAIL":
            modes.setdefault((run.agent, run.scenario), set()).add(run.failure_mode)
    # Only these can be found worse. The others can only be new, or as bad as they were.
    tested = sum(0 < each.failed < each.passed.of for each in report.pairings)
    return Baseline(
        {
            (printable(each.agent), printable(each.scenario)): Earlier(
                each.failed,
                each.passed.of,
                frozenset(modes.get((each.agent, each.scenario), ())),
                FALSE_ALARM / max(1, tested),
            )
            for each in report.pairings
        }
    )
