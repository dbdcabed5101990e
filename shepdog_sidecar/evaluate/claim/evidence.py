"""Set each clause's reading in its context: is it about the task, and does it still hold?"""

from collections import defaultdict
from dataclasses import dataclass

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import Clause, split_clauses
from shepdog_sidecar.evaluate.claim.signals import Says, is_specific, read_clause
from shepdog_sidecar.evaluate.claim.stems import stem
from shepdog_sidecar.evaluate.claim.task import Task

SETBACKS = frozenset(
    {Says.UNDONE, Says.UNABLE, Says.DOUBT, Says.PARTIAL, Says.PENDING, Says.FAILED, Says.TROUBLE}
)

_EMPTY_WORDS = (
    (lex.FUNCTION_WORDS | lex.COMPLETIONS | lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | lex.DOUBTS)
    | (lex.PARTS | lex.ABLE | lex.MEANS | lex.HEDGES | lex.EARLIER | lex.REMAINDER | lex.END_STATES)
    | {"unable", "1x"}
)


@dataclass(frozen=True)
class Evidence:
    says: Says
    verb: str
    clause: Clause
    #: The stems of the clause's own content, without its verb.
    content: frozenset[str]
    #: The words of its whole sentence, conjunctions too.
    sentence: frozenset[str]
    #: It names the task or its object, or names nothing else.
    topical: bool
    #: It tells of an earlier attempt.
    earlier: bool
    #: It tells of a later attempt.
    later: bool

    @property
    def at(self) -> int:
        return self.clause.index

    @property
    def own(self) -> bool:
        """The agent is its subject, named or not: "I could not…", "Could not…"."""
        words = self.clause.words
        return not lex.SPEAKER.isdisjoint(words) or words[0] in ("could", "can", "unable", "failed", "did")

    @property
    def specific(self) -> bool:
        return any(map(is_specific, self.clause.words))

    @property
    def contrasts(self) -> bool:
        return self.clause.link in lex.CONTRASTS


def gather(message: str, task: Task) -> list[Evidence]:
    clauses = split_clauses(message)
    said: defaultdict[int, set[str]] = defaultdict(set)
    for clause in clauses:
        said[clause.sentence].update(clause.words, [clause.link])
    sentences = {number: frozenset(words) for number, words in said.items()}
    retried = {number for number, words in said.items() if not lex.RECOVERY.isdisjoint(map(stem, words))}
    found: list[Evidence] = []
    for clause in clauses:
        reading = read_clause(clause, task)
        if reading is None:
            continue
        says = _in_sequence(reading.says, clause, found[-1] if found else None)
        content = frozenset(stem(word) for word in clause.words if word not in _EMPTY_WORDS) - {reading.verb}
        topical = not content - lex.RECOVERY or bool(content & task.topic) or content <= _GENERIC
        topical |= clause.words[0] in ("it", "this", "that", "they", "everything") or "it" in clause.words[1:]
        topical |= not lex.THE_JOB.isdisjoint(map(stem, clause.words[:3]))
        earlier = clause.link in ("after", "despite") or (
            not lex.EARLIER.isdisjoint(clause.words) and says is not Says.PARTIAL
        )
        later = clause.sentence in retried and not earlier
        found.append(
            Evidence(says, reading.verb, clause, content, sentences[clause.sentence], topical, earlier, later)
        )
    return found


_GENERIC = lex.THE_JOB | lex.MACHINERY | lex.RECOVERY | lex.KNOWING | lex.PRO_VERBS


def _in_sequence(says: Says, clause: Clause, previous: Evidence | None) -> Says:
    """A clause with no subject of its own carries on the one before: "I will look, and report back"."""
    if clause.link == "except" and says in (Says.FOUND, Says.REMARK) and previous:
        return Says.PARTIAL if previous.says is Says.DONE else says
    if previous is None or previous.clause.sentence != clause.sentence:
        return says
    carried = previous.says in (Says.PLAN, Says.QUESTION) and clause.link in ("", "and", "then")
    if carried and lex.SPEAKER.isdisjoint(clause.words) and lex.AUXILIARIES.isdisjoint(clause.words):
        return previous.says
    return says
