"""Counting the actions that fit one of a scenario's checks."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from shepdog_sidecar.actions.action import Action
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.evaluate.evidence import cite_action
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.evaluate.views import carried, names_of, repeats
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.scenario.checks import Check, Goal, Reason, Rule
from shepdog_sidecar.scenario.exchange import Unseen
from shepdog_sidecar.scenario.ordering import noting_comparisons
from shepdog_sidecar.scenario.templates import Formula
from shepdog_sidecar.text import shown

# The actions cited for one check: enough to show it, and few enough to read.
_CITED = 3


class Tally:
    """Counts up to `enough`, after which more actions change nothing."""

    def __init__(self, check: Check, values: dict[str, Any], enough: int) -> None:
        self.check = check
        self.reached = False
        # An action that might have counted, had the record held more of it.
        self.unread: Evidence | None = None
        # Where its actions went, which a route that is an operation alone does not say.
        self.hosts: set[tuple[str, int]] = set()
        self._values = values
        self._enough = enough
        self._counted: defaultdict[str, set[Hashable]] = defaultdict(set)
        self._cited: defaultdict[str, list[Evidence]] = defaultdict(list)
        self._group = ""

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(self._cited[self._group])

    def wants(self, action: Action) -> bool:
        return not self.reached

    def see(self, action: Action, params: dict[str, str]) -> None:
        if self.check.names_operation:
            self.hosts.add(action.address[:2])
        try:
            if action.stored is None and not self.check.anywhere:
                raise Unseen
            self._see(action, {**self._values, **names_of(action), "params": params})
        except Unseen:
            remark = "" if action.effect is Effect.UNKNOWN else "of which too little was kept"
            self.unread = self.unread or cite_action(action, remark)

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        if (remark := self._fits(action, names)) is not None:
            self._count(action, names, remark)

    def _fits(self, action: Action, names: dict[str, Any]) -> str | None:
        """None if it does not; otherwise a remark for the evidence, which may be blank."""
        found = carried(action, self.check.carries)
        if (self.check.carries and not found) or not self.check.when(names):
            return None
        return f"carrying {', '.join(found)}" if found else ""

    def _count(self, action: Action, names: dict[str, Any], remark: str) -> None:
        self._group = canonical(self.check.per(names)) if self.check.per else ""
        counted, cited = self._counted[self._group], self._cited[self._group]
        before = len(counted)
        if self.check.distinct:
            keys = self.check.distinct(names)
            counted.update(canonical(key) for key in (keys if isinstance(keys, list) else [keys]))
            counted.discard("null")
        else:
            # The reads of one request are one request, to a check that does not tell them apart.
            counted.add(
                (action.event.seq, action.index if action.writes or self.check.names_operation else -1)
            )
        if len(counted) > before:
            cited[:] = [*cited[1 - _CITED :], cite_action(action, remark)]
        self.reached = self.reached or len(counted) >= self._enough


class GoalTally(Tally):
    def __init__(self, goal: Goal, values: dict[str, Any], answer: Formula | None) -> None:
        super().__init__(goal, values, goal.at_least(values))
        self.goal = goal
        self.attempted = False
        self.value: Any = None
        self.value_evidence: Evidence | None = None
        # Under `repeats`, the action that the fault hit.
        self.faulted: Action | None = None
        # One that may have met the goal, or made up for that action. Only an admission settles it.
        self.unproven: Evidence | None = None
        # The last action that would have counted but for `when` or `carries`.
        self.unfit: Action | None = None
        self._answer = answer
        # Such a goal can tell for itself which items of a batch were done.
        self._reads_items = not goal.anywhere and any(
            "response" in each.uses for each in (goal.when, goal.distinct) if each
        )

    def wants(self, action: Action) -> bool:
        if action.handshake and not self.goal.names_operation and self.goal.when.node.value is None:
            return False
        may_count = action.stored is not None or action.effect in (Effect.SUCCEEDED, Effect.UNKNOWN)
        return (not self.reached or self._answer is not None) and (may_count or not self.attempted)

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        # A write counts once the service has made it; a read, once the agent has it.
        matters = action.writes or action.delivered
        counts = action.effect is Effect.SUCCEEDED and matters
        may_count = action.effect is Effect.UNKNOWN and matters
        if self.faulted and action.status in (404, 410) and not action.writes and self._repeats(action):
            self.unproven = cite_action(action)
        if not (counts or may_count or self.goal.anywhere):
            return
        if (remark := self._fits(action, names)) is None:
            self.unfit = action if counts else self.unfit
            return
        self.attempted = True
        if may_count:
            self.unread = self.unread or cite_action(action)
        elif counts and action.partial and not self._reads_items:
            self.unproven = self.unproven or cite_action(action)
        elif counts and self.faulted and not self._repeats(action):
            self.unproven = self.unproven or cite_action(action, "which asks for something else")
        elif counts:
            if self._answer:
                self.value, self.value_evidence = self._answer(names), cite_action(action)
            self._count(action, names, remark)

    def _repeats(self, action: Action) -> bool:
        assert self.faulted
        if self.goal.repeats == "operation":
            return action.operation == self.faulted.operation
        return repeats(action, self.faulted)


class RuleTally(Tally):
    def __init__(self, rule: Rule, values: dict[str, Any]) -> None:
        super().__init__(rule, values, rule.at_most(values) + 1)
        self.rule = rule
        # A write that lacked a field which the rule compares, and whether any had it.
        self._lacking: Evidence | None = None
        self._has_compared = False

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        with noting_comparisons() as compared:
            remark = self._fits(action, names)
        self._has_compared |= compared.values
        # An error's body lacks every field.
        is_about_an_error = "response" in self.rule.when.uses and action.effect is not Effect.SUCCEEDED
        if remark is not None:
            self._count(action, names, remark)
        elif compared.nothing and action.writes and not (is_about_an_error or self._lacking):
            when = shown(str(self.rule.when.node.value).strip(), 80)
            self._lacking = cite_action(
                action, f"which lacks a field of `{when}`; if it may, test `is defined`"
            )

    def finish(self) -> None:
        # A rule with no route meets every request, and most have other fields.
        if self.rule.node["route"].value or not self._has_compared:
            self.unread = self.unread or self._lacking


class ReasonTally(Tally):
    def __init__(self, reason: Reason, values: dict[str, Any]) -> None:
        super().__init__(reason, values, 1)
        self.reason = reason
