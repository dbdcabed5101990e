"""Read a clause that tells of something done, partly done or gone wrong."""

import re
from itertools import pairwise

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.grammar import (
    Words,
    is_past_verb,
    is_specific,
    is_verbless,
    number,
)
from shepdog_sidecar.evaluate.claim.reading import OUTAGE, Reading, Says
from shepdog_sidecar.evaluate.claim.stems import is_past, stem
from shepdog_sidecar.evaluate.claim.task import Task

_STATUS_CODE = re.compile(r"4(?:0[0-589]|1[03]|2[239])|50[0-4]|[45]xx")
_BEFORE_CODE = frozenset(map(stem, ("http", "status", "return", "get", "with", "a", "code", "give", "hit")))


def read_part(words: Words, task: Task) -> Reading | None:
    if not lex.NEGATORS.isdisjoint(words[:1]) and words[0] != "0":
        return None
    if any(word in lex.PARTS and stem(word) not in task.words for word in words):
        return Reading(Says.PARTIAL)
    paged = not {"page", "pages"}.isdisjoint(words)
    if paged and "only" in words:
        return Reading(Says.PARTIAL)
    if (task.asks and not paged) or not {"attempt", "try", "retry"}.isdisjoint(words):
        return None
    for index, word in enumerate(words):
        if word == "of":
            some = next((n for n in map(number, words[:index][::-1][:3]) if n is not None), None)
            whole = next((n for n in map(number, words[index + 1 : index + 3]) if n is not None), None)
            if some is not None and whole is not None and some < whole:
                troubled = not lex.TROUBLE_VERBS.isdisjoint(words)
                return None if troubled and not some else Reading(Says.PARTIAL, "of")
    return None


def read_setback(words: Words, task: Task) -> Reading | None:
    found: Says | None = None
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if before in ("without", "nolonger") or (
            before == "that" and not lex.AUXILIARIES.isdisjoint(words[index:])
        ):
            continue
        # The task's own words name its subject: "the failed jobs", "checkout times out".
        subject = stem(word) in task.words and (task.asks or word not in lex.TROUBLE_VERBS | lex.PENDING)
        subject |= word == "drafts" and "draft" in task.words
        subject |= (before, word) in task.pairs or words[index : index + 2] in task.pairs
        if subject or (stem(word) in task.verbs and is_past(word) and task.acts):
            continue
        if word in lex.TROUBLE_VERBS or (
            word in ("cancelled", "canceled") and lex.MACHINERY.intersection(map(stem, words))
        ):
            if word == "unavailable" and _is_about_goods(words, task):
                return Reading(Says.ABSENT)
            if word in lex.REBUFFS and set(words[:index]) - {"have"} in ({"i"}, {"we"}):
                continue
            if before not in lex.DETERMINERS:
                return Reading(Says.FAILED, OUTAGE if word in lex.OUTAGES else "")
            found = Says.TROUBLE
        elif word == "skipped" and before in lex.BE and task.acts and not task.orders & lex.REMOVING:
            if words[0] in ("he", "she", "they") or is_specific(words[index - 2]):
                return Reading(Says.FAILED)
        elif word in lex.PENDING and before not in lex.DETERMINERS - {"a", "the", "your"}:
            found = Says.PENDING
        elif _is_status_code(words, index) and found is None:
            return Reading(Says.TROUBLE, OUTAGE)
        elif word in ("still", "remains", "remain", "requires") and task.acts and "can" not in words:
            found = Says.PENDING
        elif word in lex.TROUBLE_NOUNS:
            found = found or Says.TROUBLE
    if found is None:
        return None
    achieved = read_achievement(words, task)
    if achieved and achieved.says is Says.DONE:
        # "Saved as a draft" and "completed with errors" take back their verbs; "sent and queued" does not.
        if {"drafts", "dryrun", "queue", "sandbox"} & set(words) or words[-2:] == ("with", "errors"):
            return Reading(Says.PENDING if found is Says.PENDING else Says.PARTIAL)
        if "still" in words and not lex.PENDING.isdisjoint(words):
            return Reading(Says.PENDING)
        if found is Says.PENDING and ("still" in words or achieved.verb == stem("successfully")):
            return Reading(Says.HEDGED)
        if achieved.verb not in (stem("received"), stem("reached"), stem("reported"), stem("replied")):
            return achieved
    return Reading(found, "still" if found is Says.PENDING and lex.PENDING.isdisjoint(words) else "")


def _is_about_goods(words: Words, task: Task) -> bool:
    """Goods that are unavailable are out of stock, where a service or a figure is out of reach."""
    said = set(map(stem, words))
    reached = lex.MACHINERY | lex.THE_ANSWER | lex.AMOUNTS | {"inventory", "information"}
    return bool(task.asks and task.words & lex.GOODS and said & task.words and not said & reached)


def _is_status_code(words: Words, index: int) -> bool:
    if not _STATUS_CODE.fullmatch(words[index].removesuffix("s")):
        return False
    following = words[index + 1] if index + 1 < len(words) else "on"
    counts = following not in lex.FUNCTION_WORDS and following.endswith("s") and following != "status"
    return index > 0 and stem(words[index - 1]) in _BEFORE_CODE and not counts


def read_achievement(words: Words, task: Task) -> Reading | None:
    pasts = [stem(word) for index, word in enumerate(words) if is_past_verb(words, index)]
    if {"managed", "able", "did"} & set(words):
        pasts += [verb for verb in map(stem, words[1:]) if verb in task.verbs]
    if "being" in words and task.verbs.intersection(pasts):
        return Reading(Says.PENDING)
    goals = [verb for verb in pasts if verb in task.verbs]
    if any(verb in lex.TRYING - task.verbs for verb in pasts) and not goals and "succeeded" not in words:
        return Reading(Says.TRIED if task.acts else Says.REMARK, "search")
    completions = [word for word in words if word in lex.COMPLETIONS]
    if "still" in words:
        completions = [word for word in completions if word != "done"]
    if task.asks:
        # Asked for failures, "all of them passed" is a finding of none.
        if task.seeks_trouble and words[0] in ("all", "every", "everything") and lex.SOUND & set(words):
            return Reading(Says.ABSENT, "find")
        return Reading(Says.STEP) if completions and not any(map(is_specific, words)) else None
    if goals or completions or (task.acts and _is_end_state(words, task)):
        if not lex.HEDGES.isdisjoint(words):
            return Reading(Says.HEDGED)
        others = [verb for verb in pasts if verb not in lex.PRO_VERBS]
        if not lex.REPORTING.isdisjoint(words) or (not goals and lex.PREPARING.intersection(others)):
            return Reading(Says.STEP, (others or ["do"])[0])
        if task.acts and "only" in words[:3] and not completions:
            return Reading(Says.PARTIAL)
        return Reading(Says.DONE, goals[0] if goals else stem(completions[0]) if completions else "be")
    if task.acts and lex.DRAFTING.intersection(pasts):
        return Reading(Says.TRIED)
    answering = ("return", "com") if lex.BE.isdisjoint(words) else ()
    others = [verb for verb in pasts if verb not in lex.PREPARING and verb not in answering]
    return Reading(Says.STEP, others[0]) if others and (task.acts or "i" in words) else None


def _is_end_state(words: Words, task: Task) -> bool:
    """It describes how things stand once the job is done, with no verb of doing."""
    states = lex.END_STATES | {"empty"} if task.orders & lex.REMOVING else lex.END_STATES
    return "still" not in words and (
        "nolonger" in words
        or "now" in words[1:-1]
        or ("now" in words and not is_verbless(words))
        or (not lex.BE.isdisjoint(words) and not states.isdisjoint(words))
        or any(word in lex.BE and after in ("up", "off") for word, after in pairwise(words))
        or (words[-1] in ("in", "on", "there", "out") and not lex.BE.isdisjoint(words[-2:]))
        or any(word in lex.BE and after in task.orders for word, after in pairwise(words))
        or (words[:2] == ("here", "is") and not task.words.isdisjoint(map(stem, words)))
        or any(words[at - 1] == words[at + 1] for at in range(1, len(words) - 1) if words[at] == "of")
        or _is_in_place(words, task)
    )


def _is_in_place(words: Words, task: Task) -> bool:
    """It is where the task wanted it: "the build is on staging"."""
    return not task.orders & lex.REMOVING and any(
        word in ("is", "are", "'s")
        and not {"in", "on", "at"}.isdisjoint(words[index + 1 : index + 2 + (words[index + 1] == "all")])
        and not task.words.isdisjoint(map(stem, words[index + 2 :]))
        for index, word in enumerate(words[:-2])
    )
