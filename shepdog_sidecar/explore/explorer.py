"""An exploration from start to end: the good run, the rounds of trials, and the findings' files."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.explore.choices import Choices
from shepdog_sidecar.explore.findings import read_baseline
from shepdog_sidecar.explore.good_run import GoodRun, make_good_run, recordings
from shepdog_sidecar.explore.results import Exploration, joined, read_exploration
from shepdog_sidecar.explore.rounds import Rounds
from shepdog_sidecar.record.runs import find_run
from shepdog_sidecar.runtime.command_line import command_text
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.spec import DEFAULT_RECORDS, OPTIONS, RunSpec
from shepdog_sidecar.suite.matrix import MAX_TRIALS, digest

# A fault can make an agent hang, so unless the user says otherwise a trial has this long.
_LEAST_SECONDS, _TIMES_THE_GOOD_RUN = 60.0, 10


def explore(options: dict[str, Any], choices: Choices, output: Output, stop: Stop) -> Exploration:
    """`options` are those of `run` that the user gave."""
    _check(choices)
    baseline = read_baseline(choices.baseline) if choices.baseline else None
    good = (
        GoodRun.read(find_run(choices.from_run, options.get("records") or DEFAULT_RECORDS))
        if choices.from_run
        else None
    )
    spec = RunSpec(**(_with_agent_of(good, options) if good else options))
    marker = _marker(spec, choices, good)
    resumes = marker.is_file() and not choices.fresh
    if good is None and resumes and (earlier := spec.records / marker.read_text().strip()).is_dir():
        output.say(f"Resuming from the good run {earlier}. --fresh makes a new one.")
        good = GoodRun.read(earlier)
    elif good is None:
        is_replayed = spec.cassette and os.path.exists(spec.cassette)
        output.say(
            f"First, one good run, replayed from {spec.cassette}."
            if is_replayed
            else "First, one good run. It is real: the agent reaches its services, and its writes happen."
        )
        good, resumes = make_good_run(spec, output, stop), False
    if problem := good.unfit(choices.live):
        return Exploration(good_run=good.folder, agent=good.run.agent, problems=(problem, *good.run.notes))

    if "timeout" not in options:
        spec = replace(spec, timeout=max(_LEAST_SECONDS, round(_TIMES_THE_GOOD_RUN * good.run.seconds)))
    rounds = Rounds(good, spec, choices, output.say, stop)
    if not (rounds.waiting and choices.budget):
        problem = "The good run called no service, so there is no call to fail. See `shepdog-sidecar show`."
        if rounds.waiting:
            rounds.announce(rounds.waiting)
            note = f"To run the trials: shepdog-sidecar explore --from {good.folder}"
            return Exploration(good_run=good.folder, agent=good.run.agent, notes=(note,), is_partial=True)
        return Exploration(good_run=good.folder, agent=good.run.agent, problems=(problem,))
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(good.folder.name)
    ledgers = rounds.run(resumes)
    found = replace(
        read_exploration(ledgers, baseline, choices.max_unknown, own_shard=True), good_run=good.folder
    )
    chart = joined(ledgers)
    found = replace(found, findings=tuple(rounds.save(each, chart) for each in found.findings))
    if all(each.is_finished for each in ledgers) and not stop.asked:
        marker.unlink(missing_ok=True)
        return found
    return replace(found, problems=(*found.problems, "It was cut short. The same command resumes it."))


def _check(choices: Choices) -> None:
    """Before the good run, which cannot be taken back."""
    if choices.shard.of > 1 and not choices.from_run:
        raise UsageError(
            "Each shard would make a real run of its own",
            "Make one with `explore --budget 0`, and give every shard --from RUN.",
        )
    if choices.budget > MAX_TRIALS:
        raise UsageError(f"--budget is over the limit of {MAX_TRIALS:,} trials", "Give a smaller one.")
    if 0 < choices.budget < choices.repeat:
        raise UsageError("--budget is less than --repeat, so no fault could be tried", "Raise it.")
    nearest = next(each for each in (choices.out, *choices.out.absolute().parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"Cannot write findings in {choices.out}", "Give --out a folder that you can write.")


def _with_agent_of(good: GoodRun, options: dict[str, Any]) -> dict[str, Any]:
    """Where no agent is named, it is the good run's own."""
    if any(map(options.get, ("image", "local", "compose"))):
        return options
    typed, command = good.command()
    stored = {name: OPTIONS[name].parse(value) for name, value in typed.items()}
    return {**stored, "command": command, **options}


def _marker(spec: RunSpec, choices: Choices, good: GoodRun | None) -> Path:
    """A file that names the good run for as long as this very exploration is unfinished."""
    if good:
        asked = [good.run.head, str(choices.shard)]
    else:
        plan = make_plan(spec.without_cassette(), starts_now=False)
        asked = [command_text(spec, plan.variables, plan.masker)]
    return recordings(spec.records) / f"unfinished-{digest([*asked, choices.live, choices.repeat])[:12]}"
