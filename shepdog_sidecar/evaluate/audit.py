"""A scenario's checks, made over a run's actions as they are verified."""

from collections import deque
from functools import lru_cache
from pathlib import Path

from shepdog_sidecar.actions.action import Action, Actions
from shepdog_sidecar.actions.paths import route_path
from shepdog_sidecar.actions.tools import OpenCall, ToolCalls
from shepdog_sidecar.evaluate.doubts import Doubts
from shepdog_sidecar.evaluate.evidence import cite_action
from shepdog_sidecar.evaluate.judged_by import values_for
from shepdog_sidecar.evaluate.reports import Reports
from shepdog_sidecar.evaluate.table import Finding
from shepdog_sidecar.evaluate.tally import GoalTally, ReasonTally, RuleTally, Tally
from shepdog_sidecar.evaluate.views import overruled
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.record.events import Denied, Event, ModelCall, Start
from shepdog_sidecar.scenario.budget import SHARED_STEPS, budget
from shepdog_sidecar.scenario.checks import Overrule, Paths
from shepdog_sidecar.scenario.scenario import Scenario
from shepdog_sidecar.scenario.templates import Failed
from shepdog_sidecar.text import shown

LAST_CITED = 3
_Concerned = tuple[list[tuple[Tally, Paths]], list[tuple[Overrule, Paths]], bool]


class Audit:
    """Judges by `scenario` a run that was made with `staged`, which is most often the same one."""

    def __init__(self, folder: Path, scenario: Scenario, staged: Scenario | None, seed: int) -> None:
        self._actions = Actions(folder)
        self.scenario = scenario
        self.values, self.mismatch = values_for(scenario, staged, seed)
        answers = dict.fromkeys(scenario.goals[-1:], scenario.answer)
        self.goals = [GoalTally(goal, self.values, answers.get(goal)) for goal in scenario.goals]
        self.rules = [RuleTally(rule, self.values) for rule in scenario.rules]
        self.reasons = [ReasonTally(reason, self.values) for reason in scenario.reasons]
        self._tallies: list[Tally] = [*self.goals, *self.rules, *self.reasons]
        self._tallies += [each.requires for each in self.rules if each.requires]
        self._of_tools = [each for each in self._tallies if each.check.tools]
        self._tool_calls, self.reports = ToolCalls(folder), Reports()
        self._companions: set[str] = set()
        self._doubts = Doubts(self._tallies, scenario.home, self._companions)
        # The last action that each fault hit.
        self.fired: dict[str, Action] = {}
        # By the fault's name.
        self.absorbed: dict[str, str] = {}
        self.tried = False
        self.latest: deque[Action] = deque(maxlen=LAST_CITED)
        # Requests that came near the routes, which show up a mistyped one.
        self.unwatched: deque[Action] = deque(maxlen=LAST_CITED)
        # An expression that failed, live or here.
        self.error: Finding | None = None
        self._concerning = lru_cache(maxsize=4096)(self._concerned)

    def see(self, event: Event) -> None:
        if isinstance(event, Start):
            self._companions.update(event.companions)
        with budget(SHARED_STEPS):
            for action in self._actions.see(event):
                self._act(action)
            for call in self._tool_calls.see(event) if isinstance(event, ModelCall) else ():
                self._close(call)
        self._doubts.see(event)

    def _close(self, call: OpenCall) -> None:
        action = call.action
        fits: list[tuple[Tally, dict[str, str]]] = [] if call.was_observed else self._tool_fits(action)
        is_for_a_goal = any(isinstance(tally, GoalTally) for tally, _ in fits)
        self.reports.close(call, is_for_a_goal)
        if is_for_a_goal:
            self.latest.append(action)
        self._check(action, fits)

    def _tool_fits(self, action: Action) -> list[tuple[Tally, dict[str, str]]]:
        named = (each for each in self._of_tools if each.check.names_tool(*action.tool_names))
        return [(each, {}) for each in named if each.wants(action)]

    def _concerned(self, method: str, host: str, port: int) -> _Concerned:
        """What such a request could fit, and whether it goes to the task's own service."""
        at = method, *self.scenario.home(normal_host(host), port)
        is_own = at[1] in self._companions
        tallies = [(each, paths) for each in self._tallies if (paths := each.check.at(*at, by_name=is_own))]
        overrules = [(each, paths) for each in self.scenario.overrules if (paths := each.at(*at))]
        return (
            tallies,
            overrules,
            any(not each.goal.anywhere and each.goal.names(*at[1:]) for each in self.goals),
        )

    def _act(self, action: Action) -> None:
        event, (host, port, path) = action.event, action.address
        tallies, overrules, is_ours = self._concerning(event.method, host, port)
        if not (action.stored or isinstance(event, Denied) or action.handshake) and (
            is_ours or action.operation
        ):
            self.unwatched.append(action)
        try:
            held = [
                (each, {**self.values, "params": params})
                for each, paths in overrules
                if (params := _fit(paths, path, action.operation)) is not None
            ]
            action = overruled(action, held) if held else action
        except Failed as error:
            self._fail(str(error), action)
        fits = [
            (tally, params)
            for tally, paths in tallies
            if tally.wants(action) and _is_shown(action, tally, paths)
            if (params := _fit(paths, path, action.operation)) is not None
        ]
        action = self._tool_calls.named(action)
        fits += self._tool_fits(action) if action.tool_names else []
        is_for_a_goal = any(isinstance(tally, GoalTally) for tally, _ in fits)
        if not (action.handshake or isinstance(event, ModelCall)) and _is_about_the_task(
            action, tallies, fits
        ):
            self._tool_calls.note(action)
        is_stand_in_model = isinstance(event, ModelCall) and event.source == "mock"
        if (fits or action.stored) and not (is_stand_in_model or isinstance(event, Denied)):
            is_named = any(tally.check.names_operation and not tally.check.anywhere for tally, _ in fits)
            self.tried |= is_ours or (is_for_a_goal and is_named)
            if (is_ours or is_for_a_goal) and not (action.handshake and self.latest):
                self.latest.append(action)
        self._check(action, fits)

    def _check(self, action: Action, fits: list[tuple[Tally, dict[str, str]]]) -> None:
        stored = action.stored
        if stored and stored.error:
            self._fail(stored.error, action)
        for tally, params in fits:
            if not tally.check.after or tally.check.after in self.fired:
                try:
                    tally.see(action, params)
                except Failed as error:
                    self._fail(str(error), action)
        if action.fault and action.index == (stored.faulted_call if stored else 0):
            self.fired[action.fault] = action
            # What stopped it short of its service may have been the model's failure.
            self.tried |= isinstance(action.event, ModelCall)
            for each in self.goals:
                if each.goal.repeats and each.goal.after == action.fault:
                    each.faulted = action
        elif stored and stored.sdk_retry:
            self._note_absorbed(action)

    def _note_absorbed(self, retry: Action) -> None:
        for fault, hit in self.fired.items():
            if hit.facts.same_content == retry.facts.same_content:
                self.absorbed[fault] = (
                    f"The SDK sent #{hit.event.seq} again by itself, as #{retry.event.seq}, "
                    f"so the agent's own code never met the fault {fault}."
                )

    def _fail(self, failure: str, action: Action) -> None:
        reason = f"an expression of the scenario failed: {shown(failure, 400)}"
        self.error = self.error or Finding(reason, (cite_action(action),))

    def finish(self) -> None:
        """The chain has ended."""
        for action in self._actions.rest():
            self._act(action)
        for call in self._tool_calls.rest():
            self._close(call)
        self._doubts.finish()
        for rule in self.rules:
            rule.finish()
        for each in self.goals:
            each.finish()
            # A provider cannot reach a mock, so an agent that used the mock itself has no such excuse.
            if not each.goal.tools and (each.goal.anywhere or not self.tried):
                each.unproven = each.unproven or self._doubts.by_provider
            if each.goal.anywhere and not each.attempted:
                each.unproven = each.unproven or self.reports.excuse
                each.attempted = self.reports.tried

    def could_matter(self, denied: Denied) -> bool:
        """Whether letting it through might have done the task."""
        home = self.scenario.home(normal_host(denied.host), denied.port)
        return any(not each.reached and each.goal.names(*home) for each in self.goals)


@lru_cache(maxsize=4096)
def _fit(paths: Paths, path: str, operation: str) -> dict[str, str] | None:
    return paths.fit(route_path(path), operation)


def _is_shown(action: Action, tally: Tally, paths: Paths) -> bool:
    event, is_rule = action.event, isinstance(tally, RuleTally)
    if isinstance(event, Denied):
        # A request that policy refused still breaks a rule.
        return is_rule and tally.check.anywhere
    if not (isinstance(event, ModelCall) and tally.check.anywhere):
        return True
    # Only its path says that a request which failed was a model's. A rule that names the host outranks that.
    is_named = any(route.rule.host != "*" for route in paths.routes) and not is_model_provider(event.host)
    return is_rule and is_named and not 200 <= (event.status or 0) < 300


def _is_about_the_task(
    action: Action, tallies: list[tuple[Tally, Paths]], fits: list[tuple[Tally, dict[str, str]]]
) -> bool:
    near = (tally for tally, paths in tallies if _fit(paths, action.address[2], action.operation) is not None)
    return any(
        isinstance(tally, GoalTally | ReasonTally) and (action.writes or not tally.check.anywhere)
        for tally in (*near, *(tally for tally, _ in fits))
    )
