"""What a task asks for, as far as it helps to read the answer."""

from dataclasses import dataclass

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import split_clauses
from shepdog_sidecar.evaluate.claim.stems import stem

_LIMIT = 4000
_OPENERS = lex.FILLERS | lex.SPEAKER | {"can", "could", "would", "to", "need", "must", "should"}
# Openers of a task's framing ("Use the API at…"), which name no job.
_FRAMING = frozenset(map(stem, ("use", "call", "go", "keep", "leave", "note", "remember", "print", "be")))


@dataclass(frozen=True)
class Task:
    """All sets hold stems. With no task text, both `acts` and `asks` are false."""

    #: It wants something changed.
    acts: bool
    #: It only wants something found out.
    asks: bool
    #: What it wants found out is a number.
    wants_amount: bool
    #: The verbs that say that the job is done.
    verbs: frozenset[str]
    #: Its own words.
    words: frozenset[str]
    #: Those, and other names for the job.
    topic: frozenset[str]
    #: What it says to leave alone.
    spared: frozenset[str]


def read_task(text: str) -> Task:
    orders: list[str] = []
    wanted: set[str] = set()
    spared: set[str] = set()
    asks = amount = False
    for clause in split_clauses(text[:_LIMIT]):
        content = {stem(word) for word in clause.words if word not in lex.FUNCTION_WORDS}
        first = next((word for word in clause.words if word not in _OPENERS), "")
        if clause.link == "except" or {"never", "not", "keep", "leave"} & set(clause.words[:3]):
            spared |= content
            continue
        wanted |= content
        amount |= not lex.AMOUNTS.isdisjoint(clause.words)
        verb = stem(first)
        if verb in lex.LOOKUP_VERBS or first in lex.QUESTION_WORDS | lex.AUXILIARIES:
            asks |= clause.sentence == 0 or first not in lex.AUXILIARIES
        elif verb in lex.ACTIONS or (not clause.index and first.isalpha() and verb in content - _FRAMING):
            orders.append(verb)
    # After a question, "reply with the number" is part of the question.
    if asks:
        orders = [verb for verb in orders if verb in lex.ACTIONS and verb != "reply"]
    verbs, topic = set(orders), set(wanted)
    for verb in orders:
        jobs = [job for job in lex.JOBS if verb in job[0]]
        # "Send" is a job of mail and of money: the task's nouns choose, or else the first listed.
        for job_verbs, nouns in [job for job in jobs if job[1] & wanted] or jobs[:1]:
            verbs |= job_verbs
            topic |= nouns
    if not orders and not asks:
        verbs |= lex.ACTIONS
        topic.update(*(nouns for _, nouns in lex.JOBS))
    return Task(
        acts=bool(orders),
        asks=asks and not orders,
        wants_amount=amount,
        verbs=frozenset(verbs),
        words=frozenset(wanted),
        topic=frozenset(topic),
        spared=frozenset(spared - wanted - lex.ACTIONS),
    )
