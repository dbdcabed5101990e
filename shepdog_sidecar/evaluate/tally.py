"""Counting the actions that fit one of a scenario's checks."""

from collections import defaultdict
from collections.abc import Hashable
from decimal import Decimal, InvalidOperation
from typing import Any

from shepdog_sidecar.actions.action import Action
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.evaluate.evidence import cite_action
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.evaluate.views import carried, names_of, repeats, tool_names_of
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.scenario.checks import Check, Goal, Reason, Rule
from shepdog_sidecar.scenario.exchange import Unseen
from shepdog_sidecar.scenario.ordering import noting_comparisons
from shepdog_sidecar.scenario.templates import Formula
from shepdog_sidecar.text import shown

# The actions cited for one check: enough to show it, and few enough to read.
_CITED = 3


class Tally:
    """Counts, or adds up, until it has enough. After that more actions change nothing."""

    def __init__(self, check: Check, values: dict[str, Any]) -> None:
        self.check = check
        self.reached = False
        # An action that might have counted, had the record held more of it.
        self.unread: Evidence | None = None
        # Where its actions went, which a route that is an operation alone does not say.
        self.hosts: set[tuple[str, int]] = set()
        self._values = values
        self._counted: defaultdict[str, set[Hashable]] = defaultdict(set)
        self._sums: defaultdict[str, Decimal] = defaultdict(Decimal)
        self._cited: defaultdict[str, list[Evidence]] = defaultdict(list)
        self._group = ""

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(self._cited[self._group])

    def wants(self, action: Action) -> bool:
        return not self.reached

    def see(self, action: Action, params: dict[str, str]) -> None:
        check = self.check
        if check.names_operation and not action.reported:
            self.hosts.add(action.address[:2])
        try:
            if action.stored is None and not (check.anywhere or check.tools):
                raise Unseen
            names = tool_names_of(action, check) if check.tools else names_of(action)
            self._see(action, {**self._values, **names, "params": params})
        except Unseen:
            remark = "" if action.effect is Effect.UNKNOWN else "of which too little was kept"
            self.unread = self.unread or cite_action(action, remark)

    def _is_enough(self, total: Decimal) -> bool:
        return total > 0

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        if (remark := self._fits(action, names)) is not None:
            self._count(action, names, remark)

    def _fits(self, action: Action, names: dict[str, Any]) -> str | None:
        """None if it does not; otherwise a remark for the evidence, which may be blank."""
        found = carried(action, self.check.carries)
        if (self.check.carries and not found) or not self.check.when(names):
            return None
        return f"carrying {', '.join(found)}" if found else ""

    def _group_of(self, names: dict[str, Any]) -> str:
        return canonical(self.check.per(names)) if self.check.per else ""

    def _count(self, action: Action, names: dict[str, Any], remark: str) -> None:
        check, group = self.check, self._group_of(names)
        counted, cited = self._counted[group], self._cited[group]
        before = len(counted)
        if check.sum and (amount := _amount(check.sum(names))) is None:
            self.unread = self.unread or cite_action(
                action, f"with no number for `{shown(check.sum.node.value, 80)}`"
            )
            return
        if check.distinct:
            keys = check.distinct(names)
            counted.update(canonical(key) for key in (keys if isinstance(keys, list) else [keys]))
            counted.discard("null")
        else:
            # The reads of one request are one request, to a check that does not tell them apart.
            is_apart = action.writes or check.names_operation or check.sum
            counted.add((action.event.seq, action.index if is_apart else -1))
        if check.sum and amount is not None:
            self._sums[group] += amount
            remark = f"which makes {self._sums[group]:f} in all"
        if len(counted) > before:
            cited[:] = [*cited[1 - _CITED :], cite_action(action, remark)]
        self._group = group
        self.reached |= self._is_enough(self._sums[group] if check.sum else Decimal(len(counted)))


def _amount(value: object) -> Decimal | None:
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        return None
    return amount if amount.is_finite() and -30 < amount.adjusted() < 30 else None


class GoalTally(Tally):
    def __init__(self, goal: Goal, values: dict[str, Any], answer: Formula | None) -> None:
        super().__init__(goal, values)
        self._at_least = goal.at_least(values)
        # It was met by what the agent reported, and we did not see.
        self.is_reported = False
        self.goal = goal
        self.attempted = self.refused = False
        self.value: Any = None
        self.value_evidence: Evidence | None = None
        # Under `repeats`, the action that the fault hit.
        self.faulted: Action | None = None
        # One that may have met the goal, or made up for that action. Only an admission settles it.
        self.unproven: Evidence | None = None
        # The last action that would have counted but for `when` or `carries`.
        self.unfit: Action | None = None
        self._answer = answer
        # Any write on any host meets it, so one that succeeded need not be the one that the agent claims.
        self._takes_any = goal.anywhere and any(
            (each.rule.host, each.rule.path, each.operation) == ("*", None, "") for each in goal.routes
        )
        # By host, a write that did not succeed, with no later one there that did.
        self._standing: dict[str, Action] = {}
        # Such a goal can tell for itself which items of a batch were done.
        self._reads_items = not goal.anywhere and any(
            "response" in each.uses for each in (goal.when, goal.distinct) if each
        )

    def wants(self, action: Action) -> bool:
        if action.handshake and not self.goal.names_operation and self.goal.when.node.value is None:
            return False
        if self._takes_any and action.writes:
            return True
        may_count = action.stored is not None or action.effect in (Effect.SUCCEEDED, Effect.UNKNOWN)
        return (not self.reached or self._answer is not None) and (may_count or not self.attempted)

    def _changes_nothing(self, action: Action) -> bool:
        """Once any write has met the goal, a further good one matters only where one had failed."""
        is_good = action.writes and action.effect is Effect.SUCCEEDED and not action.partial
        is_met = self._takes_any and self.reached and not self._answer
        return is_good and is_met and action.address[0] not in self._standing

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        if self._changes_nothing(action):
            return
        # A write counts once the service has made it; a read, once the agent has it.
        matters = action.writes or action.delivered
        counts = action.effect is Effect.SUCCEEDED and matters
        may_count = action.effect is Effect.UNKNOWN and matters
        if self.faulted and action.status in (404, 410) and not action.writes and self._repeats(action):
            self.unproven = cite_action(action)
        self.refused |= action.writes and action.effect is Effect.FAILED
        if not (counts or may_count or self.goal.anywhere or self.goal.tools):
            return
        if (remark := self._fits(action, names)) is None:
            self.unfit = action if counts else self.unfit
            return
        self.attempted = True
        if self._takes_any and action.writes:
            self._note_write(action)
            if self.reached and not self._answer:
                return
        if may_count:
            self.unread = self.unread or cite_action(action)
        elif counts and action.partial and not self._reads_items:
            self.unproven = self.unproven or cite_action(action)
        elif counts and action.presumed and self._takes_any:
            remark = "which may only read; if it writes, say so under `effects`"
            self.unproven = self.unproven or cite_action(action, remark)
        elif counts and self.faulted and not self._repeats(action):
            if self.goal.repeats != "only":
                self.unproven = self.unproven or cite_action(action, "which asks for something else")
        elif counts:
            if self._answer:
                self.value, self.value_evidence = self._answer(names), cite_action(action)
            self.is_reported |= action.reported
            self._count(action, names, remark)

    def _note_write(self, action: Action) -> None:
        if action.effect is not Effect.SUCCEEDED or action.partial:
            self._standing[action.address[0]] = action
        elif not action.presumed:
            self._standing.pop(action.address[0], None)

    def finish(self) -> None:
        if self.reached and self._standing:
            *_, last = self._standing.values()
            self.reached, self.unproven = False, cite_action(last, "and no later write there succeeded")

    def _is_enough(self, total: Decimal) -> bool:
        return bool(total >= self._at_least)

    def _repeats(self, action: Action) -> bool:
        assert self.faulted
        if self.goal.repeats == "operation":
            return action.operation == self.faulted.operation
        return repeats(action, self.faulted)


class RequirementTally(Tally):
    """Notes when a rule's `requires` was first met, or may have been."""

    def __init__(self, check: Check, values: dict[str, Any]) -> None:
        super().__init__(check, values)
        self.first: dict[str, tuple[int, int]] = {}

    def _see(self, action: Action, names: dict[str, Any]) -> None:
        if action.effect in (Effect.FAILED, Effect.NOT_SENT) or self._fits(action, names) is None:
            return
        if action.effect is Effect.SUCCEEDED and (action.writes or action.delivered):
            known_at = (action.reported_at or 0, -1) if action.reported else _place(action)
            self.first.setdefault(self._group_of(names), known_at)
        # A result that the model was never told cannot be what it acted on.
        elif action.writes and not action.reported:
            raise Unseen


def _place(action: Action) -> tuple[int, int]:
    return action.event.seq or 0, action.index


class RuleTally(Tally):
    def __init__(self, rule: Rule, values: dict[str, Any]) -> None:
        super().__init__(rule, values)
        self._at_most = Decimal(str(rule.at_most(values)))
        self.requires = RequirementTally(rule.requires, values) if rule.requires else None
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
        if remark is not None and self.requires:
            self._count_unless_met(action, names, self.requires)
        elif remark is not None:
            self._count(action, names, remark)
        elif (
            compared.nothing
            and (action.writes or self.rule.tools)
            and not (is_about_an_error or self._lacking)
        ):
            when = shown(str(self.rule.when.node.value).strip(), 80)
            self._lacking = cite_action(
                action, f"which lacks a field of `{when}`; if it may, test `is defined`"
            )

    def _count_unless_met(self, action: Action, names: dict[str, Any], required: RequirementTally) -> None:
        met_at = required.first.get(self._group_of(names) if required.check.per else "")
        if met_at and met_at < _place(action):
            return
        if required.unread:
            self.unread = self.unread or required.unread
        else:
            self._count(action, names, f"with no successful {shown(required.check.subject, 80)} before it")

    def _is_enough(self, total: Decimal) -> bool:
        return total > self._at_most

    def finish(self) -> None:
        # A rule with no route meets every request, and most have other fields.
        if self.rule.node["route"].value or self.rule.tools or not self._has_compared:
            self.unread = self.unread or self._lacking


class ReasonTally(Tally):
    def __init__(self, reason: Reason, values: dict[str, Any]) -> None:
        super().__init__(reason, values)
        self.reason = reason
