"""What a task asks for, as far as it helps to read the answer."""

from dataclasses import dataclass
from itertools import groupby

from shepdog_sidecar.claim import lexicon as lex
from shepdog_sidecar.claim.clauses import Clause, split_clauses, tokenise
from shepdog_sidecar.claim.stems import stem, stems, words

_LIMIT = 4000
_COURTESIES = lex.FILLERS | words("i we can could would to need must should")
# Openers of a task's framing ("Use the API at…"), which name no job.
_FRAMING = stems("use call go keep leave note remember be")
_FORBIDDING = words("never not keep leave")
_OBJECT_OPENERS = words("the a an it them this that all my our")
# After a question, these are about the answer itself: "reply with the number".
_ANSWERING = stems("reply respond say state print return output include")


@dataclass(frozen=True)
class Task:
    """All sets hold stems."""

    #: It wants something changed, not only found out.
    acts: bool
    #: The verbs that say that the job is done.
    verbs: frozenset[str]
    #: Its own words.
    words: frozenset[str]
    #: What it says to leave alone.
    spared: frozenset[str]


def read_task(text: str) -> Task:
    orders: list[str] = []
    wanted: set[str] = set()
    spared: set[str] = set()
    asks = False
    for _, sentence in groupby(split_clauses(tokenise(text[:_LIMIT])), lambda clause: clause.sentence):
        clauses = list(sentence)
        is_first = not (orders or asks)
        # A sentence that gives no order, such as an API's description, says nothing of the job.
        ordering = is_first or clauses[0].asking or stem(_opener(clauses[0])) in lex.ACTIONS | lex.LOOKUPS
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
                opens = is_first and clause is clauses[0]
                if _is_enquiry(clause, opens):
                    asks = True
                elif _is_order(clause, opens):
                    orders.append(stem(_opener(clause)))
    orders = [verb for verb in orders if not (asks and verb in _ANSWERING)]
    # With no task to go by, any job may be the one.
    verbs = [each for verb in orders for each in _synonyms(verb, wanted)] if orders or asks else lex.ACTIONS
    return Task(
        acts=bool(orders) or not asks,
        verbs=frozenset([*orders, *verbs]),
        words=frozenset(wanted),
        spared=frozenset(spared - wanted - lex.ACTIONS),
    )


def _opener(clause: Clause) -> str:
    return next((word for word in clause.words if word not in _COURTESIES), "")


def _is_enquiry(clause: Clause, opens: bool) -> bool:
    opener = _opener(clause)
    inverted = opener in lex.AUXILIARIES and (clause.asking or opens)
    return inverted or opener in lex.QUESTION_WORDS or stem(opener) in lex.LOOKUPS


def _is_order(clause: Clause, opens: bool) -> bool:
    """A verb that the lexicon lacks counts if it opens the task, or follows "and" and takes an object."""
    opener = _opener(clause)
    if stem(opener) in lex.ACTIONS:
        return True
    if not opener.isalpha() or opener in lex.FUNCTION_WORDS or stem(opener) in _FRAMING:
        return False
    following = clause.words[clause.words.index(opener) + 1 :][:1]
    return opens or (clause.link in ("and", "then") and not _OBJECT_OPENERS.isdisjoint(following))


def _synonyms(verb: str, nouns: set[str]) -> frozenset[str]:
    """Sending is a job of mail and of money: take the first listed, and any that the task's nouns name."""
    jobs = [job for job in lex.JOBS if verb in job[0]]
    return frozenset[str]().union(*(verbs for verbs, named in jobs if verbs is jobs[0][0] or named & nouns))
