"""Read a clause that denies something: an inability, a doubt, an omission, an absence or a reassurance."""

from itertools import takewhile
from typing import NamedTuple

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.events import read_achievement, read_setback
from shepdog_sidecar.evaluate.claim.grammar import Words, first_verb
from shepdog_sidecar.evaluate.claim.reading import OUTAGE, Reading, Says
from shepdog_sidecar.evaluate.claim.stems import is_past, stem
from shepdog_sidecar.evaluate.claim.task import Task

_TROUBLE_STEMS = frozenset(map(stem, lex.TROUBLE_VERBS)) - lex.ACTIONS
_FEARED = lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"issues", "warnings", "skipped", "lost"}


class _Denial(NamedTuple):
    """A clause, cut at its negator."""

    head: Words
    rest: Words
    #: It denies a verb ("not", "never") and not a noun ("no", "none").
    verbal: bool
    verb: str
    #: The negator is the number zero.
    counted: bool


def read_inability(words: Words, task: Task) -> Reading | None:
    for index, word in enumerate(words):
        before, rest = words[index - 1] if index else "", words[index + 1 :]
        if word in lex.DOUBTS and stem(word) not in task.words and before not in lex.NEGATORS:
            if lex.NEGATORS.isdisjoint(words[:index]) or word.startswith("guess"):
                return Reading(Says.DOUBT)
        elif (
            (word == "not" and before in ("can", "could"))
            or word in ("unable", "impossible")
            or (word == "failed" and rest[:1] == ("to",) and lex.NEGATORS.isdisjoint(words[:index]))
            or (word in lex.ABLE and not lex.NEGATORS.isdisjoint(words[:index]))
        ):
            verb = first_verb(rest)
            if verb in lex.FINDING:
                return Reading(Says.ABSENT, verb)
            return Reading(Says.DOUBT if verb in lex.KNOWING else Says.UNABLE, verb)
        elif word == "nothing" and stem(before) in lex.KNOWING | {"us"}:
            return Reading(Says.DOUBT)
        elif word in lex.NEGATORS and lex.NEEDING.isdisjoint(words):
            if not lex.MEANS.isdisjoint(rest[:4]) and lex.TROUBLE_NOUNS.isdisjoint(rest[:4]):
                if not task.words.intersection(map(stem, lex.MEANS.intersection(rest))):
                    return Reading(
                        Says.UNABLE, first_verb(rest[rest.index("to") :]) if "to" in rest else "do"
                    )
            elif known := [each for each in map(stem, rest[:4]) if each in lex.KNOWING - task.words]:
                return Reading(Says.DOUBT, known[0])
    return None


def read_negation(words: Words, task: Task) -> Reading | None:
    index = next((index for index, word in enumerate(words) if word in lex.NEGATORS), None)
    if index is None:
        return None
    verbal = words[index] in ("not", "never")
    verb = first_verb(words[index + 1 :]) if verbal else _negated_verb(words, index)
    denial = _Denial(words[:index], words[index + 1 :], verbal, verb, words[index] in ("0", "zero"))
    if reading := _beside_the_point(denial, task):
        return reading
    if "response" in denial.rest[:1]:
        return Reading(Says.FAILED, OUTAGE)
    return _in_lookup(denial, task) if task.asks else _in_action(denial, task)


def _beside_the_point(denial: _Denial, task: Task) -> Reading | None:
    """What is denied is not the job: "sent with no errors", "nothing failed", "no reboot is needed"."""
    head, rest, verbal, verb, _ = denial
    if not verbal and head and head[-1] in lex.PREPOSITIONS - {"at"} | {"code"}:
        if reading := read_setback(head, task) or (not task.asks and read_achievement(head, task)):
            return reading
    elif not verbal and not lex.COMPLETIONS.isdisjoint(head) and not task.asks:
        return read_achievement(head, task)
    feared = {stem(word) for word in rest[:6] if word in _FEARED or (verbal and stem(word) in _TROUBLE_STEMS)}
    if (feared & task.words and "there" in head) or (feared and task.asks and stem(rest[0]) in task.words):
        return Reading(Says.ABSENT)
    if feared and not task.acts and (feared & task.words or lex.FINDING.intersection(map(stem, head + rest))):
        return Reading(Says.ABSENT)
    if (feared and (not verbal or verb in feared)) or not lex.NEEDING.isdisjoint(head + rest):
        return Reading(Says.REMARK)
    return None


def _in_lookup(denial: _Denial, task: Task) -> Reading:
    head, rest, verbal, verb, _ = denial
    own = not lex.SPEAKER.isdisjoint(head)
    # "No figure is available" lacks the answer, where "no stock is available" gives it.
    figures = lex.FIGURES | (lex.THE_ANSWER - task.words if "i" in head and "have" in head + rest else set())
    if not denial.counted and figures.intersection(
        map(stem, takewhile(lambda word: word not in lex.PREPOSITIONS, rest[:4]))
    ):
        return Reading(Says.UNABLE, "answer")
    if not {"other", "else", "more", "further"}.isdisjoint(rest[:1]) or "others" in rest[:3]:
        return Reading(Says.REMARK)
    if verb in lex.FINDING or "such" in rest[:1]:
        return Reading(Says.ABSENT, verb)
    if own and verbal and not rest and "did" in head:
        return Reading(Says.REMARK)
    if not verbal or not rest or "any" in rest or rest[0] in ("have", "had"):
        return Reading(Says.ABSENT)
    passive = not lex.BE.isdisjoint(head[-1:]) or rest[0] == "been"
    if verb in lex.FUNCTIONING or (
        verb in lex.FETCHING and (own or not head[1:] or (passive and verb != "list"))
    ):
        return Reading(Says.UNDONE, verb)
    # "It has not been paid" describes something that was found; "it is not listed" does not.
    describes = any(map(is_past, rest[:2])) or head[:1] == ("it",)
    places = rest[0] == "in" or verb in task.words | lex.HOLDING or {"there", "available", "on"} & set(rest)
    return Reading(Says.REMARK if own or head == ("do",) or (describes and not places) else Says.ABSENT)


def _in_action(denial: _Denial, task: Task) -> Reading:
    head, rest, verbal, verb, _ = denial
    if task.orders & lex.REMOVING and not verbal and rest[-1:] in (("remain",), ("remains",), ("left",)):
        return Reading(Says.DONE, "be")
    if task.acts and verb in ("appear", "show"):
        return Reading(Says.REMARK) if {"will", "may", "might"} & set(head) else Reading(Says.UNDONE, "do")
    if verb in lex.FINDING or "such" in rest[:1] or ("ever" in rest and verb not in task.verbs):
        return Reading(Says.ABSENT, verb)
    lacks = (
        not {"have", "in", "on", "any"}.isdisjoint(rest[:1]) or verb == stem("available")
        if verbal
        else not verb
    )
    lacks = lacks and not (verbal and any(map(is_past, rest[1:3])))
    return Reading(Says.ABSENT) if lacks else Reading(Says.UNDONE, verb)


def _negated_verb(words: Words, index: int) -> str:
    """The verb of "no mail was sent" or "deleted nothing"; there is none in "there is no mail"."""
    if "there" in words[:index]:
        return ""
    pasts = [stem(word) for at, word in enumerate(words) if is_past(word) and at != index + 1]
    if not pasts and index + 1 < len(words) and is_past(words[-1]):
        pasts = [stem(words[-1])]
    verb = pasts[-1] if pasts else ""
    return "" if verb in ("return", "com") else verb
