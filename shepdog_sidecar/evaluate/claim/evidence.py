"""Set each clause's reading in its context: is it about the task, and does it still hold?"""

from dataclasses import dataclass
from itertools import groupby

from shepdog_sidecar.evaluate.claim import lexicon as lex
from shepdog_sidecar.evaluate.claim.clauses import Clause, split_clauses
from shepdog_sidecar.evaluate.claim.grammar import focus, is_specific
from shepdog_sidecar.evaluate.claim.outcome import Outcome
from shepdog_sidecar.evaluate.claim.reading import Reading, Says
from shepdog_sidecar.evaluate.claim.signals import read_clause
from shepdog_sidecar.evaluate.claim.stems import stem
from shepdog_sidecar.evaluate.claim.task import Task

SETBACKS = frozenset(
    {Says.UNDONE, Says.UNABLE, Says.DOUBT, Says.PARTIAL, Says.PENDING, Says.FAILED, Says.TROUBLE}
)

_NO_CONTENT = frozenset({"unable", "1x", "nolonger"}).union(
    *(lex.FUNCTION_WORDS, lex.COMPLETIONS, lex.TROUBLE_VERBS, lex.TROUBLE_NOUNS, lex.PENDING, lex.DOUBTS),
    *(lex.PARTS, lex.ABLE, lex.MEANS, lex.HEDGES, lex.EARLIER, lex.REMAINDER, lex.END_STATES),
)
_GENERIC = lex.THE_JOB | lex.MACHINERY | lex.RECOVERY | lex.KNOWING | lex.PRO_VERBS


@dataclass(frozen=True)
class Evidence:
    says: Says
    verb: str
    clause: Clause
    #: The stems of the clause's own content, without its verb.
    content: frozenset[str]
    #: The words of its whole sentence, conjunctions too.
    sentence: frozenset[str]
    #: It mentions the task or its object, or mentions nothing else.
    topical: bool
    #: More strictly: what it is chiefly about is the task, its object or one of its items.
    central: bool
    #: It tells of an earlier attempt, or of something since put right.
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
        unnamed = words[0] in ("could", "can", "unable", "did") or words[:2] == ("failed", "to")
        if self.clause.link in ("and", "which"):
            unnamed = unnamed and self.clause.link == "and" and "i" in self.sentence
        return unnamed or not lex.SPEAKER.isdisjoint(words)

    @property
    def specific(self) -> bool:
        return any(map(is_specific, self.clause.words))

    @property
    def contrasts(self) -> bool:
        return self.clause.link in lex.CONTRASTS

    def denies_plainly(self, task: Task) -> bool:
        """A denial that is no mere note of something else not done, as "none were terminated" is."""
        caused = self.sentence & (lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.PENDING | {"so", "because"})
        named = self.verb in task.orders | lex.CONSUMMATING | lex.PRO_VERBS or not task.acts
        return bool(named or caused or self.contrasts or ("yet" in self.sentence and self.is_the_job(task)))

    def is_the_job(self, task: Task) -> bool:
        return self.verb in task.verbs or (self.verb in lex.PRO_VERBS and self.topical)


Decision = tuple[Outcome, Evidence]


def gather(message: str, task: Task) -> list[Evidence]:
    sentences = groupby(split_clauses(message), lambda clause: clause.sentence)
    return [each for _, clauses in sentences for each in _sentence(list(clauses), task)]


def _sentence(clauses: list[Clause], task: Task) -> list[Evidence]:
    said = frozenset(word for clause in clauses for word in (*clause.words, clause.link))
    retried = not lex.RECOVERY.isdisjoint(map(stem, said))
    readings = _readings(clauses, task)
    mended = max((clause.index for clause, reading in readings if _mends(clause, reading)), default=-1)
    found = []
    for clause, reading in readings:
        words = clause.words
        content = frozenset(stem(word) for word in words if word not in _NO_CONTENT) - {reading.verb}
        heads = focus(words)
        central = not heads or any(
            stem(word) in task.topic or stem(word) in lex.THE_JOB or word in lex.ORDINALS for word in heads
        )
        central = central or all(map(is_specific, heads))
        topical = bool(content & task.topic) or content <= _GENERIC or central
        earlier = clause.link in ("after", "despite") or clauses[0].link == "before"
        dated = any(word in lex.EARLIER and stem(word) not in task.words for word in words)
        earlier |= dated and reading.says is not Says.PARTIAL
        earlier |= reading.says in SETBACKS and "apparently" in words and not lex.CONTRASTS.isdisjoint(said)
        earlier |= reading.says in SETBACKS and clause.index < mended
        later = retried and not earlier
        found.append(
            Evidence(reading.says, reading.verb, clause, content, said, topical, central, earlier, later)
        )
    return found


def _readings(clauses: list[Clause], task: Task) -> list[tuple[Clause, Reading]]:
    readings: list[tuple[Clause, Reading]] = []
    for clause in clauses:
        if (reading := read_clause(clause, task)) is None:
            continue
        previous = readings[-1][1] if readings else Reading(Says.REMARK)
        subjectless = lex.SPEAKER.isdisjoint(clause.words) and lex.AUXILIARIES.isdisjoint(clause.words)
        if clause.link == "except" and previous.says is Says.DONE and reading.says not in SETBACKS:
            reading = Reading(Says.PARTIAL)
        elif previous.says in (Says.PLAN, Says.QUESTION) and clause.link in ("", "and", "then"):
            # It carries on the clause before: "I will look, and report back".
            carried = subjectless and not clause.bracketed and clause.words[0] not in lex.COMPLETIONS
            reading = previous if carried and reading.says not in SETBACKS else reading
        elif previous.says in (Says.UNDONE, Says.ABSENT) and reading.says is Says.FOUND and subjectless:
            # So does a list under a negation: "nothing in March, April or 2024".
            reading = Reading(Says.REMARK) if clause.link in ("", "and") and not clause.fresh else reading
        readings.append((clause, reading))
    return readings


def _mends(clause: Clause, reading: Reading) -> bool:
    """It puts right what the sentence began with: "but passed on a rerun", "which I fixed"."""
    if reading.says not in (Says.DONE, Says.STEP) or not lex.REMAINDER.isdisjoint(clause.words):
        return False
    stems = set(map(stem, clause.words))
    return reading.verb in lex.MENDING or (clause.link in lex.CONTRASTS and bool(stems & lex.RECOVERY))
