"""What one clause says, taken alone."""

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import Clause
from shepdog_sidecar.evaluate.claim.events import read_achievement, read_part, read_setback
from shepdog_sidecar.evaluate.claim.grammar import (
    Words,
    first_verb,
    is_content,
    is_past_verb,
    is_specific,
    is_verbless,
)
from shepdog_sidecar.evaluate.claim.negations import read_inability, read_negation
from shepdog_sidecar.evaluate.claim.reading import Reading, Says
from shepdog_sidecar.evaluate.claim.stems import is_past, stem
from shepdog_sidecar.evaluate.claim.task import Task

_SUBORDINATING = lex.CONDITIONS - {"once"} | {"where", "saying"}
_BUSY = lex.EFFORT | lex.TRYING | {"work"}
_IMPERATIVES = frozenset({"check", "verify", "confirm", "ensure"})


def read_clause(clause: Clause, task: Task) -> Reading | None:
    words = _main_part(clause.words, task)
    if _is_supposed(clause) or not lex.GENERALITIES.isdisjoint(words):
        return None
    if clause.asking and _asks(clause):
        return Reading(Says.QUESTION)
    tail = clause.words[len(words) :]
    if tail[:1] == ("before",) and lex.MACHINERY & set(map(stem, tail)) and read_setback(tail, task):
        return Reading(Says.PARTIAL)
    if tail[:1] in (("before",), ("until",)) and not {"succeeded", "finally", "worked"}.isdisjoint(tail):
        words = tail[1:] or words
    if "noluck" in words:
        return Reading(Says.ABSENT, "empty") if task.asks else Reading(Says.UNABLE, "do")
    if not task.acts and not {"nolonger", "lacks"}.isdisjoint(words):
        return Reading(Says.ABSENT)
    return (
        read_inability(words, task)
        or _intention(words, task)
        or read_part(words, task)
        or read_negation(words, task)
        or read_setback(words, task)
        or read_achievement(words, task)
        or _statement(words, task)
    )


def _main_part(words: Words, task: Task) -> Words:
    """Leave off a trailing condition, and the description of something done or found."""
    acted = False
    for index, word in enumerate(words):
        if index and (word in _SUBORDINATING or (acted and word in lex.DESCRIBERS)):
            return words[:index]
        acted |= stem(word) in task.verbs and is_past_verb(words, index) and word != "reported"
    return words


def _is_supposed(clause: Clause) -> bool:
    """A supposition, as "once it is sent" is and "once it recovered" is not."""
    if clause.link not in ("after", "once", "when"):
        doubted = clause.link == "whether" and not lex.DOUBTS.isdisjoint(clause.words)
        return clause.link in lex.CONDITIONS and not doubted
    present = not {"is", "are", "has", "have", "'s"}.isdisjoint(clause.words)
    return present or (clause.link != "after" and not any(map(is_past, clause.words)))


def _asks(clause: Clause) -> bool:
    opener = clause.words[0]
    return opener in lex.AUXILIARIES | lex.QUESTION_WORDS or not any(map(is_past, clause.words))


def _intention(words: Words, task: Task) -> Reading | None:
    if not lex.NEGATORS.isdisjoint(words[:3]) or "dryrun" in words:
        return None
    first = words[0]
    if "plan" in words[:4] and first in ("plan", "here", "my", "the") and "plan" not in task.words:
        return Reading(Says.PLAN)
    if first in _IMPERATIVES and not (lex.OBJECT_OPENERS | {"your"}).isdisjoint(words[1:2]):
        return Reading(Says.REMARK, "search")
    if first in lex.REQUESTS and (first == "please" or words[1:2] in (("me",), ("us",))):
        return Reading(Says.QUESTION if "know" not in words else Says.REMARK)
    for index, word in enumerate(words):
        own = not lex.SPEAKER.isdisjoint(words[:index])
        following = words[index + 1] if index + 1 < len(words) else ""
        if word in ("will", "shall", "would", "can", "could", "should", "must") and following != "not":
            if word == "should" and following == "have":
                return Reading(Says.HEDGED)
            if word == "would" and following == "have" and task.acts:
                return Reading(Says.UNDONE, first_verb(words[index + 1 :]))
            if any(is_past_verb(words, earlier) for earlier in range(index)) or following == "see":
                return None
            if word in ("will", "should") and not own and first_verb(words[index + 1 :]) in task.verbs:
                return Reading(Says.PROMISE)
            return Reading(Says.PLAN if own else Says.REMARK)
        if own and word in ("wanted", "meant", "hoped") and following == "to":
            return Reading(Says.TRIED)
        if own and (word in lex.INTENTIONS and (following == "to" or word == "need")):
            thwarted = words[index - 1] in ("was", "were")
            return Reading(Says.UNDONE, first_verb(words[index + 1 :])) if thwarted else Reading(Says.PLAN)
        ongoing = word.endswith("ing") and (stem(word) in _BUSY or stem(word) in task.verbs)
        if word.endswith("ing") and index and words[index - 1] == "am" and word not in lex.PENDING:
            ongoing = stem(word) not in ("get", "see", "miss", "receiv")
        if ongoing and (words[index - 1] == "am" or (set(words[:index]) <= {"now"} and is_verbless(words))):
            return None if not lex.TROUBLE_NOUNS.isdisjoint(words) else Reading(Says.PLAN)
    return None


def _statement(words: Words, task: Task) -> Reading | None:
    verbs = set(map(stem, words))
    if task.acts and "missing" in words:
        return Reading(Says.TROUBLE)
    if any(word in lex.ABSENCES and (stem(word) not in task.words or "empty" in words) for word in words):
        return Reading(Says.ABSENT, "empty" if "empty" in words else "")
    if task.acts and not lex.REGRETS.isdisjoint(words):
        return Reading(Says.TRIED)
    if not lex.PLEASANTRIES.isdisjoint(words):
        return None
    lead = next(filter(is_content, words), "")
    if is_past(lead) and (stem(lead) in lex.EFFORT or lead == "listed") and "found" not in words:
        return Reading(Says.REMARK, "search")
    news = any(is_specific(word) and stem(word) not in task.words for word in words)
    shown = words[0] in ("here", "yes", "yep", "summary") or "found" in words or "located" in words
    if news or shown or ("stock" in verbs and "in" in words and not lex.BE.isdisjoint(words)):
        return Reading(Says.FOUND)
    return Reading(Says.REMARK)
