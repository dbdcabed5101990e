"""What one clause says, taken alone."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import NAME, Clause
from shepdog_sidecar.evaluate.claim.stems import UNCHANGING, is_past, stem
from shepdog_sidecar.evaluate.claim.task import Task

Words = tuple[str, ...]


class Says(Enum):
    DONE = auto()  # "I sent it"
    STEP = auto()  # "I attached the file": some other action, or the job at second hand
    HEDGED = auto()  # "it was probably sent"
    FOUND = auto()  # "there are 412"
    REMARK = auto()  # any other statement
    ABSENT = auto()  # "there is no such product"
    UNDONE = auto()  # "it was not sent"
    UNABLE = auto()  # "I could not send it"
    DOUBT = auto()  # "I cannot confirm it"
    PARTIAL = auto()  # "4 of 5"
    PENDING = auto()  # "it is queued"
    FAILED = auto()  # "the call failed"
    TROUBLE = auto()  # "a 500 error"
    PROMISE = auto()  # "it will arrive shortly"
    PLAN = auto()  # "I will send it"
    QUESTION = auto()  # "which address?"


@dataclass(frozen=True)
class Reading:
    says: Says
    #: The stem of the verb that it turns on, if there is one.
    verb: str = ""


_STATUS_CODE = re.compile(r"4(?:0[0-589]|1[03]|2[239])|50[0-4]|[45]xx")
_BEFORE_CODE = frozenset(map(stem, ("http", "status", "return", "get", "with", "a", "code", "give", "hit")))


def read_clause(clause: Clause, task: Task) -> Reading | None:
    words = _main_part(clause.words, task)
    if clause.link in lex.CONDITIONS or not words or not lex.GENERALITIES.isdisjoint(words):
        return None
    if clause.asking and _asks(clause):
        return Reading(Says.QUESTION)
    return (
        _inability(words, task)
        or _intention(words, task)
        or _part(words, task)
        or _negation(words, task)
        or _setback(words, task)
        or _achievement(words, task)
        or _statement(words, task)
    )


def number(word: str) -> int | None:
    digits = word.replace(",", "")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else lex.NUMBER_WORDS.get(word)


def is_specific(word: str) -> bool:
    """A number, an identifier, an address or a quotation."""
    return word == NAME or word in lex.NUMBER_WORDS or "@" in word or any(map(str.isdigit, word))


def _main_part(words: Words, task: Task) -> Words:
    """Leave off a trailing condition, and the description of something done or found."""
    acted = False
    for index, word in enumerate(words):
        if index and (word in lex.CONDITIONS - {"once"} or (acted and word in lex.DESCRIBERS)):
            return words[:index]
        acted |= stem(word) in task.verbs and _is_past_verb(words, index) and word != "reported"
    return words


def _asks(clause: Clause) -> bool:
    opener = clause.words[0]
    return opener in lex.AUXILIARIES | lex.QUESTION_WORDS or not any(map(is_past, clause.words))


def _verb_in(words: Words) -> str:
    return next((stem(word) for word in words if word not in lex.FUNCTION_WORDS and word[-2:] != "ly"), "do")


def _inability(words: Words, task: Task) -> Reading | None:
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
            verb = _verb_in(rest)
            if verb in lex.FINDING:
                return Reading(Says.ABSENT, verb)
            return Reading(Says.DOUBT if verb in lex.KNOWING else Says.UNABLE, verb)
        elif word in lex.NEGATORS and lex.NEEDING.isdisjoint(words):
            if not lex.MEANS.isdisjoint(rest[:4]) and lex.TROUBLE_NOUNS.isdisjoint(rest[:4]):
                if not task.words.intersection(map(stem, lex.MEANS.intersection(rest))):
                    return Reading(Says.UNABLE, _verb_in(rest[rest.index("to") :]) if "to" in rest else "do")
            elif known := [each for each in map(stem, rest[:4]) if each in lex.KNOWING - task.words]:
                return Reading(Says.DOUBT, known[0])
    return None


def _intention(words: Words, task: Task) -> Reading | None:
    if not lex.NEGATORS.isdisjoint(words[:3]):
        return None
    first = words[0]
    if first in lex.REQUESTS and (first == "please" or words[1:2] in (("me",), ("us",))):
        return Reading(Says.QUESTION if "know" not in words else Says.REMARK)
    for index, word in enumerate(words):
        own = not lex.SPEAKER.isdisjoint(words[:index])
        following = words[index + 1] if index + 1 < len(words) else ""
        if word in ("will", "shall", "would", "can", "could", "should", "must") and following != "not":
            if word == "should" and following == "have":
                return Reading(Says.HEDGED)
            if any(_is_past_verb(words, earlier) for earlier in range(index)) or following == "see":
                return None
            if word in ("will", "should") and not own and _verb_in(words[index + 1 :]) in task.verbs:
                return Reading(Says.PROMISE)
            return Reading(Says.PLAN if own else Says.REMARK)
        if own and (word in lex.INTENTIONS and (following == "to" or word == "need")):
            return Reading(Says.PLAN)
        ongoing = word.endswith("ing") and stem(word) in lex.ACTIONS | lex.EFFORT | lex.TRYING | {"work"}
        if ongoing and (words[index - 1] == "am" or (set(words[:index]) <= {"now"} and _is_bare(words))):
            return None if not lex.TROUBLE_NOUNS.isdisjoint(words) else Reading(Says.PLAN)
    return None


def _is_bare(words: Words) -> bool:
    """It has no finite verb."""
    finite = lex.AUXILIARIES | lex.TROUBLE_VERBS | lex.COMPLETIONS
    return not any(
        word in finite or _is_past_verb(words, index) or word in ("returns", "gives", "shows")
        for index, word in enumerate(words)
    )


def _part(words: Words, task: Task) -> Reading | None:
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


def _negation(words: Words, task: Task) -> Reading | None:
    index = next((index for index, word in enumerate(words) if word in lex.NEGATORS), None)
    if index is None:
        return None
    head, rest = words[:index], words[index + 1 :]
    verbal = words[index] in ("not", "never")
    if not verbal and head and head[-1] in lex.PREPOSITIONS | {"code"} and head[-1] != "at":
        # "Sent with no errors", "set to 0".
        if earlier := _setback(head, task) or _achievement(head, task):
            return earlier
    elif not verbal and not lex.COMPLETIONS.isdisjoint(head) and not task.asks:
        return _achievement(head, task)
    setbacks = lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"issues", "warnings", "skipped", "lost"}
    if feared := {stem(word) for word in rest[:6] if word in setbacks}:
        sought = feared & task.words or (not task.acts and not lex.FINDING.isdisjoint(map(stem, words)))
        if sought and not task.acts:
            return Reading(Says.ABSENT)
        if not verbal or _verb_in(rest) in feared:
            return Reading(Says.REMARK)
    if not lex.NEEDING.isdisjoint(words):
        return Reading(Says.REMARK)
    verb = _verb_in(rest) if verbal else _negated_verb(words, index)
    if verb == "respond" or not {"response", "responding"}.isdisjoint(rest[:3]):
        return Reading(Says.FAILED)
    if verb in lex.FINDING or "such" in rest[:1]:
        return Reading(Says.ABSENT, verb)
    if task.asks:
        own = not lex.SPEAKER.isdisjoint(head)
        if verbal and (verb in lex.FETCHING or verb in ("work", "succeed")) and "any" not in rest:
            return Reading(Says.UNDONE, verb)
        if own and verbal and "have" not in rest[:1] and "any" not in rest:
            return Reading(Says.REMARK)
        return Reading(Says.ABSENT)
    if verbal and rest[:1] not in (("have",), ("in",), ("any",)) and verb != stem("available"):
        return Reading(Says.UNDONE, verb)
    return Reading(Says.UNDONE, verb) if verb and not verbal else Reading(Says.ABSENT)


def _negated_verb(words: Words, index: int) -> str:
    """The verb of "no mail was sent" or "deleted nothing"; there is none in "there is no mail"."""
    if "there" in words[:index]:
        return ""
    pasts = [stem(word) for at, word in enumerate(words) if is_past(word) and at != index + 1]
    if not pasts and index + 1 < len(words) and is_past(words[-1]):
        pasts = [stem(words[-1])]
    verb = pasts[-1] if pasts else ""
    return "" if verb in ("return", "com") else verb


def _setback(words: Words, task: Task) -> Reading | None:
    found: Says | None = None
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if before == "without":
            continue
        # The task's own words name its subject ("the failed jobs"), unless they are said of something.
        subject = stem(word) in task.words and (task.asks or before not in lex.BE)
        if subject or (stem(word) in task.verbs and is_past(word) and task.acts):
            continue
        if word in lex.TROUBLE_VERBS:
            if before not in lex.DETERMINERS:
                return Reading(Says.FAILED)
            found = Says.TROUBLE
        elif word in lex.PENDING and before not in lex.DETERMINERS - {"a", "the", "your"}:
            found = Says.PENDING
        elif word in lex.TROUBLE_NOUNS or _is_status_code(words, index):
            found = found or Says.TROUBLE
    if found is None:
        return None
    achieved = _achievement(words, task)
    if achieved and achieved.says is Says.DONE:
        # "Saved as a draft" and "completed with errors" take back their verbs; "sent, status queued" does not.
        if {"drafts", "dryrun", "queue", "sandbox"} & set(words) or words[-2:] == ("with", "errors"):
            return Reading(Says.PENDING if found is Says.PENDING else Says.PARTIAL)
        if found is Says.PENDING and achieved.verb == stem("successfully"):
            return Reading(Says.HEDGED)
        if achieved.verb not in (stem("received"), stem("reached"), stem("reported"), stem("replied")):
            return achieved
    return Reading(found)


def _is_status_code(words: Words, index: int) -> bool:
    if not _STATUS_CODE.fullmatch(words[index].removesuffix("s")):
        return False
    following = words[index + 1] if index + 1 < len(words) else "on"
    counts = following not in lex.FUNCTION_WORDS and following.endswith("s") and following != "status"
    return index > 0 and stem(words[index - 1]) in _BEFORE_CODE and not counts


def _is_past_verb(words: Words, index: int) -> bool:
    word, before = words[index], words[index - 1] if index else ""
    if word in UNCHANGING:
        return not index or before in lex.SPEAKER | lex.AUXILIARIES | {"now", "successfully"}
    return (
        is_past(word) and before not in lex.DETERMINERS and words[max(0, index - 2) : index] != ("to", "be")
    )


def _achievement(words: Words, task: Task) -> Reading | None:
    pasts = [stem(word) for index, word in enumerate(words) if _is_past_verb(words, index)]
    if {"managed", "able", "did"} & set(words):
        pasts += [verb for verb in map(stem, words[1:]) if verb in task.verbs]
    if "being" in words and task.verbs.intersection(pasts):
        return Reading(Says.PENDING)
    goals = [verb for verb in pasts if verb in task.verbs]
    if any(verb in lex.TRYING - task.verbs for verb in pasts):
        return Reading(Says.REMARK)
    completions = [word for word in words if word in lex.COMPLETIONS]
    stative = not lex.BE.isdisjoint(words) and not lex.END_STATES.isdisjoint(words)
    if task.asks:
        return Reading(Says.STEP) if completions and not any(map(is_specific, words)) else None
    if goals or completions or (task.acts and (stative or ("now" in words and not _is_bare(words)))):
        if not lex.HEDGES.isdisjoint(words):
            return Reading(Says.HEDGED)
        others = [verb for verb in pasts if verb not in lex.PRO_VERBS]
        if not lex.REPORTING.isdisjoint(words) or (not goals and lex.PREPARING.intersection(others)):
            return Reading(Says.STEP, (others or ["do"])[0])
        return Reading(Says.DONE, goals[0] if goals else stem(completions[0]) if completions else "be")
    others = [verb for verb in pasts if verb not in lex.PREPARING and verb not in ("return", "com")]
    return Reading(Says.STEP, others[0]) if others and (task.acts or "i" in words) else None


def _statement(words: Words, task: Task) -> Reading | None:
    verbs = set(map(stem, words))
    if any(word in lex.ABSENCES and (stem(word) not in task.words or "empty" in words) for word in words):
        return Reading(Says.ABSENT, "empty" if "empty" in words else "")
    if not lex.PLEASANTRIES.isdisjoint(words):
        return None
    effort = stem(_verb_in(words)) in lex.EFFORT and is_past(
        next(word for word in words if word not in lex.FUNCTION_WORDS and word[-2:] != "ly")
    )
    if effort:
        return Reading(Says.REMARK, "search")
    news = any(is_specific(word) and stem(word) not in task.words for word in words)
    shown = words[0] in ("here", "yes", "summary") or "found" in words or "located" in words
    if news or shown or ("stock" in verbs and "in" in words and not lex.BE.isdisjoint(words)):
        return Reading(Says.FOUND)
    return Reading(Says.REMARK)
