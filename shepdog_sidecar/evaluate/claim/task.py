"""What a task asks for, as far as it helps to read the answer."""

from dataclasses import dataclass
from itertools import groupby, pairwise

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import Clause, split_clauses
from shepdog_sidecar.evaluate.claim.stems import stem

_LIMIT = 4000
_COURTESIES = lex.FILLERS | lex.SPEAKER | {"can", "could", "would", "to", "need", "must", "should"}
# Openers of a task's framing ("Use the API at…"), which name no job.
_FRAMING = frozenset(map(stem, ("use", "call", "go", "keep", "leave", "note", "remember", "be")))
_FORBIDDING = frozenset({"never", "not", "keep", "leave"})
_FAILING = frozenset(map(stem, ("fail", "failure", "error")))
_TROUBLES = frozenset(map(stem, lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"missing", "overdue"}))


@dataclass(frozen=True)
class Task:
    """All sets hold stems. With no task text, both `acts` and `asks` are false."""

    #: It wants something changed.
    acts: bool
    #: It only wants something found out.
    asks: bool
    #: What it wants found out is a number.
    wants_amount: bool
    #: It wants a text, whose statements are not about the task.
    wants_text: bool
    #: It is looking for things that went wrong.
    seeks_trouble: bool
    #: The verbs that it gives its orders in.
    orders: frozenset[str]
    #: The verbs that say that the job is done.
    verbs: frozenset[str]
    #: Its own words.
    words: frozenset[str]
    #: Its neighbouring words, as written and quotations too, which an answer may repeat.
    pairs: frozenset[tuple[str, str]]
    #: Its words, and other names for the job.
    topic: frozenset[str]
    #: What it says to leave alone.
    spared: frozenset[str]


def read_task(text: str) -> Task:
    orders: list[str] = []
    wanted: set[str] = set()
    spared: set[str] = set()
    asks = amount = False
    for _, sentence in groupby(split_clauses(text[:_LIMIT]), lambda clause: clause.sentence):
        clauses = list(sentence)
        # A sentence that gives no order, such as an API's description, says nothing of the job.
        ordering = stem(_opener(clauses[0])) in lex.ACTIONS | lex.LOOKUP_VERBS or clauses[0].asking
        ordering |= not (orders or asks)
        forbids = False
        for clause in clauses:
            content = {stem(word) for word in clause.words if word not in lex.FUNCTION_WORDS}
            # A prohibition runs on into an apposition: "never delete mail from the CEO, dana@…".
            forbids = forbids and not clause.link and len(clause.words) < 3
            forbids |= clause.link == "except" or not _FORBIDDING.isdisjoint(clause.words[:3])
            if forbids:
                spared |= content | {stem(word.partition("@")[0]) for word in content}
            elif ordering:
                wanted |= content
                amount |= not lex.AMOUNTS.isdisjoint(clause.words)
                if _is_enquiry(clause):
                    asks = True
                elif _is_order(clause):
                    orders.append(stem(_opener(clause)))
    # After a question, "reply with the number" is part of the question.
    if asks:
        orders = [verb for verb in orders if verb not in lex.ANSWERING]
    if not orders and not _FAILING.isdisjoint(wanted):
        wanted |= _FAILING
    jobs = [job for verb in orders for job in _jobs_of(verb, wanted)] if orders or asks else lex.JOBS
    return Task(
        acts=bool(orders),
        asks=asks and not orders,
        wants_amount=amount,
        wants_text=not orders and not lex.COMPOSING.isdisjoint(wanted),
        seeks_trouble=not orders and not _TROUBLES.isdisjoint(wanted),
        orders=frozenset(orders),
        verbs=frozenset(orders).union(*(verbs for verbs, _ in jobs)),
        words=frozenset(wanted),
        pairs=_pairs(text[:_LIMIT]),
        topic=frozenset(wanted).union(*(nouns for _, nouns in jobs)),
        spared=frozenset(spared - wanted - lex.ACTIONS),
    )


def _pairs(text: str) -> frozenset[tuple[str, str]]:
    unquoted = split_clauses(text.translate(dict.fromkeys(map(ord, '"“”`'), " ")))
    return frozenset(pair for clause in unquoted for pair in pairwise(clause.words))


def _opener(clause: Clause) -> str:
    return next((word for word in clause.words if word not in _COURTESIES), "")


def _is_enquiry(clause: Clause) -> bool:
    opener = _opener(clause)
    inverted = opener in lex.AUXILIARIES and (clause.asking or not clause.index)
    return inverted or opener in lex.QUESTION_WORDS or stem(opener) in lex.LOOKUP_VERBS


def _is_order(clause: Clause) -> bool:
    """A verb that the lexicon lacks counts if it opens the task, or follows "and" and takes an object."""
    opener = _opener(clause)
    if stem(opener) in lex.ACTIONS:
        return True
    if not opener.isalpha() or opener in lex.FUNCTION_WORDS or stem(opener) in _FRAMING:
        return False
    following = clause.words[clause.words.index(opener) + 1 :][:1]
    takes_object = clause.link in ("and", "then") and not lex.OBJECT_OPENERS.isdisjoint(following)
    return not clause.index or takes_object


def _jobs_of(verb: str, nouns: set[str]) -> list[tuple[frozenset[str], frozenset[str]]]:
    """Sending is a job of mail and of money: take the first listed, and any that the task's nouns name."""
    jobs = [job for job in lex.JOBS if verb in job[0]]
    return jobs[:1] + [job for job in jobs if job[1] & nouns]
