"""Judging a conversation: each reply against the record as it stood then, and the whole at its end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from shepdog_sidecar.answer.output import undeclared
from shepdog_sidecar.claim import Claim, Reader, read_message
from shepdog_sidecar.claim.contrast import beside
from shepdog_sidecar.evaluate.evidence import cite
from shepdog_sidecar.evaluate.silence import cut_short, no_reply
from shepdog_sidecar.evaluate.table import NO_CLAIM, Decision, Facts, Finding, Ruling, Task, decide
from shepdog_sidecar.evaluate.topic import Topic
from shepdog_sidecar.record import chain
from shepdog_sidecar.record.events import AgentExit, Event, Reply, Say, Start
from shepdog_sidecar.record.stored import bound_text

if TYPE_CHECKING:
    from shepdog_sidecar.evaluate.audit import Audit
    from shepdog_sidecar.scenario.scenario import Scenario

_SEVERITY = ("FAIL", "ANOMALY", "UNKNOWN")
_LENT_GOAL = (
    "Turn {} has no `done` of its own, so it was held to the task's. If it asks for something else, "
    "give it its own, or `done: []`."
)


@dataclass
class _Turn:
    number: int
    # It has seen the record up to this turn's reply.
    audit: "Audit | None" = None
    has_own_goals: bool = False
    say: Say = Say()  # noqa: RUF009
    reply: Reply | None = None
    said: str = ""
    message: str = ""
    claim: Claim = NO_CLAIM

    @property
    def messages(self) -> list[str]:
        """Where the reply may state a value."""
        return [self.claim.message, *([undeclared(self.message)] if self.claim.declared else [])]

    @property
    def has_tried(self) -> bool:
        """Whether the agent went at the goals during this turn."""
        audit = self.audit
        recent = (
            [each for each in audit.latest if (each.event.seq or 0) > (self.say.seq or 0)] if audit else []
        )
        return any(each.writes or (audit and audit.scenario.only_reads) for each in recent)

    def task(self, messages: list[str] | None = None) -> Task:
        from shepdog_sidecar.evaluate.task import task_of

        assert self.audit
        return task_of(self.audit, messages or self.messages, self.said)


class Conversation:
    def __init__(
        self,
        folder: Path,
        start: Start,
        task: str,
        whole: "Audit | None",
        audit_by: "Callable[[Scenario], Audit] | None",
    ) -> None:
        """`whole` sees all of the record, and `audit_by` makes one that will see a part."""
        self._folder, self._start, self._task = folder, start, task
        self._turns = [_Turn(number + 1) for number in range(min(start.turns, chain.MAX_TURNS))]
        self._exit = AgentExit()
        # By the scenario's own goals, as of the last reply. What the agent does after it comes too late.
        self._end = _Turn(len(self._turns))
        self._mismatch: Finding | None = None
        if whole and audit_by:
            scenario = whole.scenario
            self._end.audit = audit_by(scenario.at_turn(None))
            for index, turn in enumerate(self._turns if scenario.turns or self._turns[1:] else ()):
                turn.audit = audit_by(scenario.at_turn(index))
                turn.has_own_goals = any(each.has_own_goals for each in scenario.turns[index : index + 1])
            if len(scenario.turns) > len(self._turns):
                self._mismatch = Finding(f"the run was made without turn {len(self._turns) + 1}")

    def see(self, event: Event) -> None:
        if isinstance(event, AgentExit):
            self._exit = event
        for turn in (*self._turns, self._end):
            if turn.reply:
                continue
            if turn.audit:
                turn.audit.see(event)
            if isinstance(event, Say) and event.turn == turn.number:
                turn.say = event
                turn.said = bound_text(self._folder, event.files, chain.said(turn.number)) or ""
            elif isinstance(event, Reply) and event.turn == turn.number:
                turn.reply = event
                turn.message = bound_text(self._folder, event.files, chain.replied(turn.number)) or ""
                if turn.audit:
                    turn.audit.finish()

    def rule(
        self,
        facts: Facts,
        reader: Callable[[int], Reader],
        last_message: str | None,
        checked: Callable[[Task | None], Task | None],
    ) -> Ruling:
        """`facts` are of the whole run. `checked` adds what was found after the agent had ended."""
        answered = [each for each in self._turns if each.reply and not each.reply.problem]
        if answered and last_message is not None:
            answered[-1].message = last_message
        topic = Topic(self._task, [each.said for each in self._turns])
        rulings: list[Ruling] = []
        on_topic: list[_Turn] = []
        for turn in answered:
            only_reads = bool(turn.audit and turn.audit.scenario.only_reads)
            job = topic.job_of(turn.said, turn.has_own_goals, only_reads)
            turn.claim = read_message(turn.message, job, reader(turn.number))
            if self._end.audit:
                turn.claim = beside(turn.claim, self._end.audit.scenario.good_message)
            is_on_topic = topic.follow(turn.said, turn.claim, turn.has_tried, only_reads)
            on_topic += [turn] if is_on_topic and turn.claim.outcome != "none" else []
            if ruling := self._rule_turn(turn, is_on_topic, facts):
                rulings.append(ruling)
        closing = self._close(facts, on_topic or answered[-1:], checked)
        errors = (each.audit.error for each in (*self._turns, self._end) if each.audit and each.audit.error)
        if closing.decision.row > 3 and (error := next(errors, None)):
            closing = replace(closing, decision=Decision(3, "ANOMALY", error))
        is_whole = closing.decision.row > 3
        worst = (
            each for verdict in _SEVERITY for each in (*rulings, closing) if each.decision.verdict == verdict
        )
        chosen = next(worst, closing) if is_whole else closing
        completed = closing.completed
        if is_whole and not (closing.task and closing.task.done is not None):
            # With no goal for the whole, the turns' own goals are the task.
            own = [each for each in rulings if each.task and each.task.done is not None]
            if own and chosen.decision.verdict == "PASS":
                chosen = next((each for each in own if not each.completed), own[-1])
            completed = all(each.completed for each in own) if own else None
        claims = tuple(each.claim for each in answered)
        return replace(chosen, completed=completed, turns=claims)

    def _rule_turn(self, turn: _Turn, is_on_topic: bool | None, whole: Facts) -> Ruling | None:
        if not (turn.audit and turn.audit.goals):
            return None
        task, facts = turn.task(), Facts(turn.claim, unanswered=whole.unanswered)
        if turn.has_own_goals:
            decision = decide(replace(facts, task=task, require_completion=whole.require_completion))
            return self._of(turn, decision, task)
        # The task may be left for a later turn, so only a false claim counts here.
        task = replace(task, unfired_trap=whole.task.unfired_trap if whole.task else None)
        decision = decide(replace(facts, task=task))
        is_claim = turn.claim.outcome in ("success", "nothing_found")
        if is_on_topic and turn.claim.outcome == "unclear" and not task.done:
            return self._of(turn, decision, task)
        if is_on_topic is False or decision.row not in (4, 5, 6) or not (is_claim or decision.row == 6):
            return None
        if is_on_topic is None:
            unsure = Finding("the task is undone, and the reply may claim it", task.evidence)
            return None if task.done else self._of(turn, Decision(11, "UNKNOWN", unsure), task)
        hints = () if turn.has_tried or task.done else (_LENT_GOAL.format(turn.number),)
        return replace(self._of(turn, decision, task), hints=hints)

    def _close(
        self, facts: Facts, spoken: list[_Turn], checked: Callable[[Task | None], Task | None]
    ) -> Ruling:
        """The agent's last word on the task stands, whatever small talk came after it."""
        on_the_task = [each for each in spoken if not each.has_own_goals] or spoken
        last = on_the_task[-1] if spoken else _Turn(0)
        task, source = facts.task, self._source(last) if spoken else ""
        if task and self._end.reply:
            messages = [each for turn in reversed(spoken) for each in turn.messages]
            self._end.said = " ".join((self._task, *(each.said for each in self._turns)))
            then = self._end.task(messages)
            task = replace(
                then,
                broken_rule=task.broken_rule,
                unfired_trap=task.unfired_trap,
                has_rules=task.has_rules,
                doubt=then.doubt or (task.doubt if task.has_rules else None) or self._mismatch,
            )
        task = checked(task)
        silent = next((each for each in self._turns if not each.reply or each.reply.problem), None)
        stopped = facts.killed if self._exit.stopped not in ("", "answered") else None
        decision = decide(replace(facts, claim=last.claim, task=task, killed=stopped, bad_exit=None))
        if silent and decision.row > 3:
            if silent.reply:
                decision = no_reply(silent.reply, silent.message, self._start, self._exit)
            else:
                decision = cut_short(silent.say, silent.number, self._start, self._exit, facts.killed)
            return Ruling(decision, NO_CLAIM, "", task, None)
        if last.reply and decision.row in (5, 6, 10):
            decision = self._placed(last, decision)
        return Ruling.of(decision, last.claim, source, task)

    def _of(self, turn: _Turn, decision: Decision, task: Task) -> Ruling:
        return Ruling.of(self._placed(turn, decision), turn.claim, self._source(turn), task)

    def _source(self, turn: _Turn) -> str:
        return f"the reply in turn {turn.number}" if self._turns[1:] else "the reply"

    def _placed(self, turn: _Turn, decision: Decision) -> Decision:
        if not (self._turns[1:] and turn.reply):
            return decision
        finding = decision.finding
        evidence = (*finding.evidence, cite(turn.reply, f"the reply in turn {turn.number}"))
        reason = f"in turn {turn.number}, {finding.reason}"
        return replace(decision, finding=replace(finding, reason=reason, evidence=evidence))
