"""The turns of a conversation, and what each is held to."""

from dataclasses import dataclass

from shepdog_sidecar.scenario import schema
from shepdog_sidecar.scenario.checks import Goal, Setting
from shepdog_sidecar.scenario.document import Node
from shepdog_sidecar.scenario.templates import Formula, expression, template


@dataclass(frozen=True)
class Aim:
    """A `done`, with its `answer`."""

    goals: list[Goal]
    answer: Formula | None
    answer_words: tuple[str, ...]
    answer_exists: bool


@dataclass(frozen=True)
class Turn:
    say: Formula
    aim: Aim
    has_own_goals: bool


def read_aim(
    node: Node, written: schema.Form | schema.Turn, setting: Setting, lent: Aim | None = None
) -> Aim:
    """With no `done` of its own, it has the goals of `lent`."""
    pairs = zip(node["done"].listed(), schema.listed(written.done), strict=True)
    goals = [Goal(each, goal, setting) for each, goal in pairs]
    if lent and "done" not in node.named():
        goals = lent.goals
    answer = written.answer
    if not goals and (answer.value is not None or answer.exists):
        raise node["answer"].refuse("`answer` needs `done`", "Add the exchange that gives the answer.")
    value = None if answer.value is None else expression(node["answer"]["value"], goals[-1].scope)
    return Aim(goals, value, tuple(answer.words), answer.exists)


def read_turns(node: Node, written: list[schema.Turn], setting: Setting, whole: Aim) -> list[Turn]:
    """A turn with no checks is held to the scenario's, or else to those of the last turn that had some."""
    turns = []
    lent = whole
    for each, turn in zip(node.listed(), written, strict=True):
        is_own = not {"done", "answer"}.isdisjoint(each.named())
        aim = read_aim(each, turn, setting, lent) if is_own else lent
        turns.append(Turn(template(each["say"], setting.values), aim, is_own))
        lent = aim if aim.goals and not whole.goals else lent
    return turns
