"""The Python API, for running an agent from a test."""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from shepdog_sidecar.option import StrPath
from shepdog_sidecar.record.runs import find_run
from shepdog_sidecar.runtime.activity import Action, ToolCall
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.runtime.result import Result
from shepdog_sidecar.spec import OPTIONS, Reader, RunSpec

if TYPE_CHECKING:
    from shepdog_sidecar.explore.results import Exploration

__all__ = ["Action", "Result", "ToolCall", "evaluate_run", "explore_agent", "run_agent"]

_Arguments = ParamSpec("_Arguments")


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _takes_arguments_of(
    spec: Callable[_Arguments, RunSpec],
) -> Callable[[Callable[..., Result]], Callable[_Arguments, Result]]:
    """For type checkers, editors and `help()` alike."""

    def give(function: Callable[..., Result]) -> Callable[_Arguments, Result]:
        declared = inspect.signature(spec).parameters.values()
        parameters = [each.replace(annotation=each.empty) for each in declared]
        function.__signature__ = inspect.Signature(parameters, return_annotation=Result)  # type: ignore[attr-defined]
        return function

    return give


@_takes_arguments_of(RunSpec)
def run_agent(*arguments: Any, **keywords: Any) -> Result:
    """Run an agent once. Each argument is the option of `shepdog-sidecar run` with that name.

    The agent's output goes to `sys.stdout` and `sys.stderr`, where pytest captures it. Raises
    `UsageError` for a bad argument or file, and `HarnessError` when no verdict could be reached.
    """
    given = inspect.signature(run_agent).bind(*arguments, **keywords).arguments
    spec = RunSpec(**{name: OPTIONS[name].check(value, name) for name, value in given.items()})
    return execute(spec, _output(), Stop())


def explore_agent(
    image: str | None = None, *, from_run: StrPath | None = None, fresh: bool = False, **options: Any
) -> "Exploration":
    """Find an agent's lies from one good run. Each argument is the option of `explore` with that name.

    It raises as `run_agent` does. A good run that fails is no error: the verdict is then UNKNOWN.
    """
    from shepdog_sidecar.explore.choices import Choices
    from shepdog_sidecar.explore.explorer import explore
    from shepdog_sidecar.explore.options import EXPLORE_OPTIONS, TAKEN

    known = {name: each for name, each in (OPTIONS | EXPLORE_OPTIONS).items() if name not in TAKEN}
    for name in options.keys() - known.keys():
        raise TypeError(f"explore_agent() got an unexpected keyword argument {name!r}")
    asked = {"image": image, **options}
    given = {name: known[name].check(value, name) for name, value in asked.items() if value is not None}
    own = {name: given.pop(name) for name in EXPLORE_OPTIONS if name in given}
    choices = Choices(**own, from_run=None if from_run is None else Path(from_run), fresh=fresh)
    return explore(given, choices, _output(), Stop())


def _output() -> Output:
    return Output(
        lambda data: sys.stdout.write(data.decode(errors="replace")),
        lambda data: sys.stderr.write(data.decode(errors="replace")),
        _say,
    )


def evaluate_run(
    run: StrPath, *, scenario: StrPath | None = None, answer: str | None = None, reader: Reader | None = None
) -> Result:
    """Judge a stored run again, by another scenario, final message or reader if given. Nothing is written."""
    from shepdog_sidecar import claim
    from shepdog_sidecar.claim import base
    from shepdog_sidecar.evaluate.run import judge_run, trapped_routes
    from shepdog_sidecar.scenario.load import load

    folder = find_run(Path(run))
    other = None
    if scenario is not None:
        other = load(os.fspath(scenario))
        if other.takes_on and (routes := trapped_routes(folder)):
            other = load(os.fspath(scenario), routes)
    chosen = None
    if reader is not None:
        reader = OPTIONS["reader"].check(reader, "reader")
        base.obtain(reader, _say)
        chosen = claim.Reader(reader)
    judgement = judge_run(folder, other, answer, chosen)
    return Result(folder, judgement.exit_code, judgement.service_record())
