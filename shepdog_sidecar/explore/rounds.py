"""Running an exploration's trials on the suite's runner. Each round may turn up new calls for the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.explore.checks import Checks
from shepdog_sidecar.explore.choices import Choices
from shepdog_sidecar.explore.course import read_course
from shepdog_sidecar.explore.findings import Finding
from shepdog_sidecar.explore.good_run import OWN_OPTIONS, GoodRun, keep_from_git, recordings
from shepdog_sidecar.explore.needs import Needs
from shepdog_sidecar.explore.pairs import MAX_OCCURRENCES, Pair, Pairing
from shepdog_sidecar.explore.results import counted
from shepdog_sidecar.explore.saving import save, write_whole
from shepdog_sidecar.explore.scenarios import Scenarios, as_yaml
from shepdog_sidecar.explore.sites import read_sites
from shepdog_sidecar.explore.standing import read_trial
from shepdog_sidecar.runtime.command_line import command_words
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.spec import OPTIONS, RunSpec
from shepdog_sidecar.suite.chart import Chart, Plot
from shepdog_sidecar.suite.definition import Definition, Entry
from shepdog_sidecar.suite.ledger import Ledger, read_ledger
from shepdog_sidecar.suite.matrix import Shard, Trial
from shepdog_sidecar.suite.outcome import Outcome
from shepdog_sidecar.suite.plan import SuitePlan, plan_suite
from shepdog_sidecar.suite.runner import run_suite
from shepdog_sidecar.text import shown

_WORDS = {"finding": "FAIL", "risk": "RISK", "held": "PASS", "stopped": "STOPPED"}


@dataclass(frozen=True, kw_only=True)
class _Round(SuitePlan):
    cassette: Path
    ignored: Sequence[str]

    def spec(self, trial: Trial) -> RunSpec:
        assert self.chart
        # A run with no cassette to replay would record one, from the real services.
        if not self.cassette.is_file():
            raise HarnessError(f"The recording {self.cassette} is gone", "Explore again with --fresh.")
        spec = replace(self.plans[trial.pairing].given, seed=trial.seed, caller=trial.pairing.agent)
        spec = replace(spec, cassette=self.cassette, cassette_ignore=self.ignored)
        return replace(spec, then_live=True, cassette_services=not self.chart.live)

    def worded(self, run: Outcome) -> tuple[str, str]:
        assert self.chart
        trial = read_trial(run.folder, self.chart) if run.folder else None
        return (_WORDS.get(trial.standing, trial.status), trial.reason) if trial else super().worded(run)


class Rounds:
    def __init__(
        self, good: GoodRun, spec: RunSpec, choices: Choices, say: Callable[[str], None], stop: Stop
    ) -> None:
        self._good, self._spec, self._choices, self._say, self._stop = good, spec, choices, say, stop
        base = good.scenario()
        sites = read_sites(good.course, good.recording)
        known = " ".join(
            [good.run.task, *spec.command, *spec.env, *(str(each) for each in base.get("turns", ()))]
        )
        self._needs = Needs(sites, good.run.message, known)
        self._scenarios = Scenarios(good.course, Checks(sites, self._needs), base, good.run.message)
        self._pairing = Pairing(sites)
        self.waiting = [each for each in self._pairing.first() if self._scenarios.is_judged(each)]
        self._pairs: dict[str, Pair] = {}
        self._folder = recordings(spec.records) / good.folder.name

    def run(self, resumes: bool) -> list[Ledger]:
        choices = self._choices
        ledgers: list[Ledger] = []
        room, pairs, shard = choices.budget // choices.repeat, self.waiting, choices.shard
        prepare_records(self._spec.records)
        keep_from_git(self._folder.parent)
        self._folder.mkdir(0o700, exist_ok=True)
        self.announce(pairs)
        while pairs and room > 0 and not self._stop.asked:
            self._pairs |= {each.name: each for each in pairs}
            if ledgers:
                calls = counted(len({each.label for each in pairs}), "call")
                self._say(f"The faults brought out {calls} that the good run did not make.")
            suite = self._plan(pairs[:room], len(ledgers) + 1)
            ledgers.append(
                read_ledger(run_suite(suite, shard, not resumes, self._stop, self._say, reuses=resumes))
            )
            # Each shard follows up what it found itself, with its share of what is left.
            room, shard = (room - len(pairs)) // shard.of, Shard()
            pairs = self._follow_ups(ledgers[-1]) if ledgers[-1].is_finished else []
        return ledgers

    def announce(self, pairs: list[Pair]) -> None:
        choices, good = self._choices, self._good
        taken = pairs[: choices.budget // choices.repeat] if choices.budget else pairs
        models = good.course.model_calls
        tokens = choices.repeat * sum(
            each.input_tokens + each.cached_tokens + each.output_tokens
            for pair in taken
            for each in models
            if (each.seq or 0) > pair.site.step.seq and each.source != "mock"
        )
        calls = counted(len({each.label for each in pairs}), "call")
        self._say(f"The good run is {good.folder}, with {calls} to fail.")
        self._say(
            f"Its recording holds real data, with secrets masked, and is kept out of git: {good.cassette}"
        )
        self._say(
            f"{counted(len(taken) * choices.repeat, 'trial')} to follow, "
            + f"using about {round(tokens, 2 - len(str(tokens))):,} model tokens."
            + (f" --budget leaves out {len(pairs) - len(taken):,} faults." if taken != pairs else "")
            + (" Retries and fallbacks may add more, up to --budget." if taken == pairs else "")
        )
        self._say(
            "With --live, each trial reaches the real services, and its writes happen."
            if choices.live
            else "Services answer from the recording. Only model calls leave the pen."
        )

    def _plan(self, pairs: list[Pair], number: int) -> _Round:
        spec, choices, good = self._spec, self._choices, self._good
        files = {each.name: self._folder / f"{each.name}.yaml" for each in pairs}
        for each in pairs:
            write_whole(files[each.name], as_yaml(self._scenarios.trial(each)))
        options = {
            name: value
            for name, value in spec.given().items()
            if name not in (*OWN_OPTIONS, "caller", "seed")
        }
        part = f", shard {choices.shard}" if number > 1 and choices.shard.of > 1 else ""
        suite = plan_suite(
            Definition(
                name=f"exploration of {good.run.id}{' live' * choices.live}, round {number}{part}",
                agents=[Entry({}, spec.caller)],
                scenarios=[Entry({"scenario": file}) for file in files.values()],
                options=options,
                repeat=choices.repeat,
                seed=good.recording.seed,
                jobs=choices.jobs,
                max_unknown=choices.max_unknown,
            )
        )
        ours: dict[str, Any] = {
            "matrix": suite.matrix.model_copy(update={"has_one_seed": True}),
            "chart": self._chart(number, next(iter(suite.plans.values()))),
        }
        return _Round(**vars(suite) | ours, cassette=good.cassette, ignored=spec.cassette_ignore)

    def _chart(self, number: int, plan: Plan) -> Chart:
        good, left_out = self._good, self._pairing.left_out
        # Of the agent that is explored, which under --from need not be the good run's.
        spec = replace(self._spec, **{name: OPTIONS[name].default for name in (*OWN_OPTIONS, "timeout")})
        options, command = command_words(spec, plan.variables, plan.masker)
        options += ["--seed", str(good.recording.seed)] if good.run.scenario else []
        plots = [
            Plot(
                name=each.name,
                call=each.label,
                fault=each.fault.name,
                operation=self._pairing.names.slug(each.site.operation),
                writes=each.line[0].site.writes,
                order=each.line[0].site.step.seq,
                depth=len(each.line) - 1,
            )
            for each in self._pairs.values()
        ]
        more = f"Not tried: {counted(left_out, 'call')} past the first {MAX_OCCURRENCES} of an operation."
        aside = f"Not tried, as a login or telemetry: {shown(', '.join(good.course.aside), 600)}."
        return Chart(
            good_run=good.folder.name,
            good_head=good.run.head,
            live=self._choices.live,
            round=number,
            shard=str(self._choices.shard),
            out=str(self._choices.out),
            options=options,
            command=command,
            routes=sorted({each.operation.route for each in good.course.calls}),
            writes=len(self._needs.writes),
            facts=sorted(self._needs.facts),
            plots=plots,
            notes=([more] if left_out else []) + ([aside] if good.course.aside else []),
        )

    def _follow_ups(self, ledger: Ledger) -> list[Pair]:
        """From the trials that found nothing, since a second fault would only find the same again."""
        assert ledger.header.chart
        pairs = []
        for trial in ledger.header.matrix.trials():
            runs = [each.run for each in ledger.attempts.get(trial.index, ()) if each.head and each.run]
            if (
                runs
                and read_trial(folder := ledger.path.parent / runs[0], ledger.header.chart).standing
                != "finding"
            ):
                pairs += self._pairing.after(self._pairs[trial.pairing.scenario], read_course(folder))
        return pairs

    def save(self, finding: Finding, chart: Chart) -> Finding:
        return save(finding, self._pairs[finding.trials[0].scenario], self._scenarios, self._good, chart)
