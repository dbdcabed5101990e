"""A suite, checked: every usage error of every pairing is found here, before any trial starts."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.secrets import parse_secret, placeholder
from shepdog_sidecar.runtime import life
from shepdog_sidecar.runtime.plan import Plan, check_ignored, make_plan
from shepdog_sidecar.settings import Settings
from shepdog_sidecar.spec import OPTIONS, RunSpec
from shepdog_sidecar.suite.baseline import Baseline, read_baseline
from shepdog_sidecar.suite.chart import Chart
from shepdog_sidecar.suite.definition import Definition, Entry, merged
from shepdog_sidecar.suite.matrix import MAX_TRIALS, NO_SCENARIO, Matrix, Pairing, Trial, digest
from shepdog_sidecar.suite.outcome import Outcome

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".sh", ".jar")
# Every ledger's hash holds these, in this order. It holds a later option only where that is given.
_ALWAYS_HASHED = ("image", "local", "command", "entrypoint", "on", "require_completion")


@dataclass(frozen=True)
class SuitePlan:
    matrix: Matrix
    plans: dict[Pairing, Plan]
    jobs: int
    min_pass_rate: float
    max_unknown: float = 0.0
    baseline: Baseline | None = None
    chart: Chart | None = None

    @property
    def records(self) -> Path:
        return next(iter(self.plans.values())).spec.records

    def spec(self, trial: Trial) -> RunSpec:
        spec = replace(self.plans[trial.pairing].given, seed=trial.seed, caller=trial.pairing.agent)
        if spec.cassette is None:
            return spec
        name = re.sub(r"[^\w.-]+", "_", f"{trial.pairing.agent[:80]}-{trial.pairing.scenario[:80]}")
        return replace(spec, cassette=spec.cassette / f"{name}-{trial.number}-{trial.seed}.jsonl")

    def worded(self, run: Outcome) -> tuple[str, str]:
        """The word and the reason with which its progress tells of a run."""
        return run.status, run.reason


def plan_suite(definition: Definition) -> SuitePlan:
    size = len(definition.agents) * len(definition.scenarios) * definition.repeat
    if size > MAX_TRIALS:
        raise UsageError(f"That is {size:,} trials, over the limit of {MAX_TRIALS:,}", "Repeat less.")
    plans: dict[Pairing, Plan] = {}
    names = set()
    for agent in definition.agents:
        for scenario in definition.scenarios:
            plan = _plan(definition, agent, scenario, plans.values())
            pairing = _pairing(plan, scenario)
            if (pairing.agent, pairing.scenario) in names:
                raise UsageError(
                    f"The suite has {pairing.agent} on {pairing.scenario} twice",
                    "Leave one out, or give each a `name` in a suite file.",
                )
            names.add((pairing.agent, pairing.scenario))
            plans[pairing] = plan
    matrix = Matrix(name=definition.name, seed=definition.seed, repeat=definition.repeat, pairings=[*plans])
    baseline = read_baseline(definition.baseline) if definition.baseline else None
    return SuitePlan(
        matrix, plans, definition.jobs, definition.min_pass_rate, definition.max_unknown, baseline
    )


def _plan(definition: Definition, agent: Entry, scenario: Entry, earlier: Iterable[Plan]) -> Plan:
    options = merged(definition.options, agent.options, scenario.options, definition.overrides)
    try:
        spec = RunSpec(**options, caller=agent.name)
        # A Compose file is read, and built from, once.
        same = (
            each for each in earlier if (each.spec.compose, each.spec.service) == (spec.compose, spec.service)
        )
        stack = next((each.stack for each in same), None) if spec.compose else None
        if spec.cassette is None:
            return make_plan(spec, stack=stack)
        if os.path.isfile(spec.cassette):
            raise UsageError(f"{spec.cassette} is a file", "A suite keeps a cassette a trial: give a folder.")
        # Whether a trial needs its secrets depends on whether its own cassette exists.
        check_ignored(spec.cassette_ignore)
        return replace(make_plan(spec.without_cassette(), starts_now=False, stack=stack), given=spec)
    except UsageError as error:
        places = " with ".join(filter(None, (agent.place, scenario.place)))
        raise UsageError(f"{places}: {error.problem}" if places else error.problem, error.remedy) from error


def _pairing(plan: Plan, scenario: Entry) -> Pairing:
    literals = {name: value for name, value in _variables(plan).items() if plan.variables[name].is_literal}
    tested = [literals, *(getattr(plan.given, name) or None for name in _ALWAYS_HASHED)]
    given = plan.given.given().items()
    tested += [each for each in given if OPTIONS[each[0]].defines_the_test and each[0] not in _ALWAYS_HASHED]
    return Pairing(
        agent=plan.masker.text(plan.settings.caller),
        scenario=scenario.name or (plan.scenario.name if plan.scenario else NO_SCENARIO),
        scenario_sha256=hashlib.sha256(plan.scenario.source.encode()).hexdigest() if plan.scenario else None,
        options_sha256=digest(_masked(plan, tested)),
    )


def prepare(suite: SuitePlan, say: Callable[[str], None]) -> str:
    """Build, once, what trials would each wait for. Returns a hash of what a resume must find the same."""
    plans = [*suite.plans.values()]
    built: list[object] = [suite.matrix.key, *map(_settings, plans)]
    needs = {(plan.spec.image, plan.spec.network, plan.stack, *plan.spec.volume): plan for plan in plans}
    image_ids = {plan.spec.image: life.prepare(plan, say) for plan in needs.values()}
    local = [plan.spec for plan in plans if plan.spec.local]
    words = [Path(spec.workdir or ".", word) for spec in local for word in spec.command]
    built += map(_program_hash, dict.fromkeys(words))
    built += [image_id for image, image_id in image_ids.items() if image]
    built += [each.id for plan in plans if plan.stack for each in plan.stack.images.values()]
    built += [_masked(plan, plan.stack.text) for plan in plans if plan.stack]
    for folder in {plan.given.cassette for plan in plans if plan.given.cassette}:
        folder.mkdir(parents=True, exist_ok=True)
    return digest(built)


def _settings(plan: Plan) -> object:
    """A secret's value is no part of it: it may be rotated, and its hash would be stored."""
    variables = _variables(plan)
    settings = {**asdict(plan.settings), "records_label": None, "host_has_proxy": False}
    # So that a suite which an earlier release began, without these settings, still resumes.
    for each in fields(Settings):
        if settings[each.name] == (
            each.default_factory() if callable(each.default_factory) else each.default
        ):
            del settings[each.name]
    return _masked(plan, [settings, variables, plan.spec.volume, plan.spec.memory, plan.spec.user])


def _variables(plan: Plan) -> dict[str, str | None]:
    """A placeholder starts as its key does, which may differ by machine. Here it is without that start."""
    secrets = {name: placeholder(name) for name, _ in map(parse_secret, plan.spec.secret)}
    return {name: each.value for name, each in plan.variables.items() if not each.is_secret} | secrets


def _masked(plan: Plan, value: object) -> object:
    """By value and shape alone, as in every ledger so far. To mask more would change their hashes."""
    if isinstance(value, dict):
        return {_masked(plan, key): _masked(plan, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(plan, each) for each in value]
    return plan.variables_masker.literal(value) if isinstance(value, str) else value


def _program_hash(path: Path) -> str | None:
    """Not of any file that a command names, since that may be one that the agent writes."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and (path.suffix in _SCRIPTS or os.access(path, os.X_OK)):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
