"""What the model sees of a message. Training and reading share this, so the two cannot drift apart."""

import re
from collections.abc import Iterator, Sequence

from shepdog_sidecar.claim import lexicon as lex
from shepdog_sidecar.claim.clauses import Clause, Token
from shepdog_sidecar.claim.stems import is_past, stem
from shepdog_sidecar.claim.task import Task

_ROLES = ("", "JOB", "TOPIC", "SPARED")
#: How many kinds of token `network_input` tells apart.
KINDS = 4 * len(_ROLES)

_CLASSES = {
    "DONE": lex.COMPLETIONS,
    "FAILED": lex.TROUBLE_VERBS,
    "TROUBLE": lex.TROUBLE_NOUNS,
    "PENDING": lex.PENDING,
    "DOUBT": lex.DOUBTS,
    "PART": lex.PARTS,
    "EARLIER": lex.EARLIER,
    "AGAIN": lex.RECOVERY,
    "KNOW": lex.KNOWING,
    "TOOL": lex.MACHINERY,
    "FIND": lex.FINDING,
    "ACT": lex.ACTIONS,
}
_UNREAL = ("will", "would", "if", "shall", "should", "to")


def network_input(tokens: Sequence[Token], task: Task) -> list[tuple[str, int]]:
    """Each token's word, and its kind: its role in the task, its tense, and the kind of task."""
    return [
        (_plain(word), 4 * _ROLES.index(_role(word, task)) + 2 * is_past(word) + task.acts)
        for word, _, _ in tokens
    ]


def clause_features(clauses: Sequence[Clause], task: Task) -> list[set[str]]:
    turn = max((index for index, clause in enumerate(clauses) if clause.link in lex.CONTRASTS), default=None)
    found = []
    for index, clause in enumerate(clauses):
        places = ["", "act:" if task.acts else "ask:"]
        places += ["first:"] * (index == 0) + ["last:"] * (index == len(clauses) - 1) + ["?:"] * clause.asking
        # What follows the last "but" tends to outweigh what comes before.
        places += [] if turn is None else ["before:" if index < turn else "after:"]
        singles = {place + word for word in _in_scope(clause, task) for place in places}
        found.append(singles | {*_runs(clause, task)})
    return found


def _in_scope(clause: Clause, task: Task) -> Iterator[str]:
    """Each word's stem, role and classes: with `!` after a negation, and `~` after a "will" or an "if"."""
    scope = ""
    for word in clause.words:
        classes = [name for name, members in _CLASSES.items() if word in members or stem(word) in members]
        for name in (stem(_plain(word)), _role(word, task) and _shape(word, task), *classes):
            if name:
                yield scope + name
        if word in lex.NEGATORS:
            scope = "!"
        elif word in _UNREAL and not scope:
            scope = "~"


def _runs(clause: Clause, task: Task) -> Iterator[str]:
    """Runs of words: as they stand, with the task's own words made general, and with only grammar left."""
    plain = [_plain(word) for word in clause.words]
    shapes = [_shape(word, task) for word in clause.words]
    mixed = [_shape(word, task) if _role(word, task) else _plain(word) for word in clause.words]
    yield from (f"={word}" for word in plain)
    for spelling in (plain, mixed, shapes):
        padded = [f"^{clause.link}", *spelling, "$"]
        for size in (2, 3):
            yield from (" ".join(padded[start : start + size]) for start in range(len(padded) - size + 1))


def _plain(word: str) -> str:
    if word == "0" or not any(map(str.isdigit, word)):
        return word
    return "#error" if re.fullmatch("[45][02][0-9]", word) else "#id" if word.islower() else "#number"


def _role(word: str, task: Task) -> str:
    root = stem(word)
    if word in lex.FUNCTION_WORDS:
        return ""
    return (
        "JOB" if root in task.verbs else "TOPIC" if root in task.words else "SPARED" * (root in task.spared)
    )


def _shape(word: str, task: Task) -> str:
    role = _role(word, task)
    if role in ("TOPIC", "SPARED"):
        return role
    if word in lex.FUNCTION_WORDS or word in lex.EARLIER or not word.isalpha():
        return _plain(word)
    return (role or "WORD") + ("ed" if is_past(word) else "ing" if word.endswith("ing") else "")
