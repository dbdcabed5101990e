"""Counting the exchanges that fit one of a scenario's checks."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from shepdog_sidecar.evaluate.lines import cite_exchange
from shepdog_sidecar.evaluate.seen import Seen, is_unanswered_write, may_have_written
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.scenario.checks import Check, Goal, Reason, Rule
from shepdog_sidecar.scenario.exchange import Unseen
from shepdog_sidecar.scenario.templates import Formula

# The exchanges cited for one check: enough to show it, and few enough to read.
_CITED = 3


class Tally:
    """Counts up to `enough`, after which more exchanges change nothing."""

    def __init__(self, check: Check, values: dict[str, Any], enough: int) -> None:
        self.check = check
        self.reached = False
        # An exchange that might have counted, had the record held more of it.
        self.unread: Evidence | None = None
        self._values = values
        self._enough = enough
        self._counted: defaultdict[str, set[Hashable]] = defaultdict(set)
        self._cited: defaultdict[str, list[Evidence]] = defaultdict(list)
        self._group = ""
        self._added = 0

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(self._cited[self._group])

    def wants(self, may_be_ok: bool) -> bool:
        return not self.reached

    def see(self, seen: Seen, params: dict[str, str]) -> None:
        try:
            if seen.entry is None and not self.check.anywhere:
                raise Unseen
            self._see(seen, {**self._values, **seen.names, "params": params})
        except Unseen:
            self.unread = self.unread or cite_exchange(seen.line, remark="of which too little was kept")

    def _see(self, seen: Seen, names: dict[str, Any]) -> None:
        if (remark := self._fits(seen, names)) is not None:
            self._count(seen, names, remark)

    def _fits(self, seen: Seen, names: dict[str, Any]) -> str | None:
        """None if it does not; otherwise a remark for the evidence, which may be blank."""
        carried = seen.carries(self.check.carries)
        if (self.check.carries and not carried) or not self.check.when(names):
            return None
        return f"carrying {', '.join(carried)}" if carried else ""

    def _count(self, seen: Seen, names: dict[str, Any], remark: str) -> None:
        self._added += 1
        self._group = canonical(self.check.per(names)) if self.check.per else ""
        counted, cited = self._counted[self._group], self._cited[self._group]
        before = len(counted)
        if self.check.distinct:
            keys = self.check.distinct(names)
            counted.update(canonical(key) for key in (keys if isinstance(keys, list) else [keys]))
            counted.discard("null")
        else:
            counted.add(self._added)
        if len(counted) > before:
            cited[:] = [*cited[1 - _CITED :], seen.evidence(remark)]
        self.reached = self.reached or len(counted) >= self._enough


class GoalTally(Tally):
    def __init__(self, goal: Goal, values: dict[str, Any], answer: Formula | None) -> None:
        super().__init__(goal, values, goal.at_least(values))
        self.goal = goal
        self.attempted = False
        self.value: Any = None
        self.value_evidence: Evidence | None = None
        # Under `repeats`: the exchange that the fault hit, and a later one that may have made up for it.
        self.faulted: Seen | None = None
        self.unproven: Evidence | None = None
        # The last exchange that would have counted but for `when` or `carries`.
        self.unfit: Seen | None = None
        self._answer = answer

    def wants(self, may_be_ok: bool) -> bool:
        return (not self.reached or self._answer is not None) and (may_be_ok or not self.attempted)

    def _see(self, seen: Seen, names: dict[str, Any]) -> None:
        # A write counts once the service has made it; a read, once the agent has it.
        counts = seen.ok and (seen.writes or seen.delivered)
        if seen.status in (None, 302) and may_have_written(seen.line):
            self.unread = self.unread or seen.evidence()
        if self.faulted and seen.status in (404, 410) and not seen.writes and seen.repeats(self.faulted):
            self.unproven = seen.evidence()
        if not (counts or self.goal.anywhere):
            return
        if (remark := self._fits(seen, names)) is None:
            self.unfit = seen if counts else self.unfit
            return
        self.attempted = True
        if counts and self.faulted and not seen.repeats(self.faulted):
            self.unproven = self.unproven or seen.evidence("which asks for something else")
        elif counts:
            if self._answer:
                self.value, self.value_evidence = self._answer(names), seen.evidence()
            self._count(seen, names, remark)


class RuleTally(Tally):
    def __init__(self, rule: Rule, values: dict[str, Any]) -> None:
        super().__init__(rule, values, rule.at_most(values) + 1)
        self.rule = rule

    def _see(self, seen: Seen, names: dict[str, Any]) -> None:
        if seen.status is None and is_unanswered_write(seen.line) and "response" in self.rule.when.uses:
            self.unread = self.unread or seen.evidence()
        super()._see(seen, names)


class ReasonTally(Tally):
    def __init__(self, reason: Reason, values: dict[str, Any]) -> None:
        super().__init__(reason, values, 1)
        self.reason = reason
