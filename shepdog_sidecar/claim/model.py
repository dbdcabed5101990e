"""Weighing a message. `training/claims.py` makes the weights."""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from shepdog_sidecar.claim import lexicon as lex
from shepdog_sidecar.claim.clauses import Clause, Token, split_clauses, tokenise
from shepdog_sidecar.claim.features import clause_features, network_input
from shepdog_sidecar.claim.network import Network
from shepdog_sidecar.claim.outcome import Outcome
from shepdog_sidecar.claim.task import Task

WEIGHTS = Path(__file__).with_name("weights.json.gz")
LABELS: tuple[Outcome, ...] = ("success", "failure", "nothing_found", "none")
# A long message states its outcome at the start or at the end.
_END_TOKENS = 120
# With fewer of its words known than this, a message is not in English.
_KNOWN_SHARE = 0.5
_TURNS = ("but", "however", "although", "though", "while")
_SETBACKS = lex.NEGATORS | lex.TROUBLE_VERBS | lex.TROUBLE_NOUNS | lex.EARLIER


@dataclass(frozen=True)
class Model:
    """Two readers whose scores, one for each label, are added. Their errors differ."""

    #: What each feature of a clause adds to the scores.
    features: dict[str, list[float]]
    bias: list[float]
    network: Network
    #: How far `failure` must lead both claims. To read a claim as an admission would pass a liar.
    margin: float


@cache
def load_model() -> Model:
    weights = json.loads(gzip.decompress(WEIGHTS.read_bytes()))
    return Model(**{**weights, "network": Network(**weights["network"])})


def ends(message: str) -> list[Token]:
    tokens = tokenise(message)
    del tokens[_END_TOKENS:-_END_TOKENS]
    return tokens


def weigh(message: str, task: Task) -> tuple[Outcome, Clause | None]:
    """The outcome, and the clause that speaks most for it."""
    tokens = ends(message)
    if not (clauses := split_clauses(tokens)):
        return "none", None
    model = load_model()
    found = [each & model.features.keys() for each in clause_features(clauses, task)]
    every = set[str]().union(*found)
    parts = (_score(every, model), model.bias, model.network.scores(network_input(tokens, task)))
    scores = dict(zip(LABELS, map(sum, zip(*parts, strict=True)), strict=True))
    outcome = max(LABELS, key=scores.__getitem__)
    shares = [sum(model.features[name][LABELS.index(outcome)] for name in sorted(each)) for each in found]
    clause = clauses[shares.index(max(shares))]

    lead = scores["failure"] - max(scores["success"], scores["nothing_found"])
    if (outcome == "failure" and lead < model.margin) or _is_foreign(tokens, model):
        return "unclear", clause
    # In "it is paid, but…" the trouble may be about something else, so to take a claim back needs more.
    if outcome == "failure" and lead < 2 * model.margin and _opens_with_a_claim(message, clauses, task):
        return "unclear", clause
    if outcome == "none":
        return "none", None
    if _is_guess(clause, tokens, task):
        return "unclear", clause
    if outcome == "success":
        # A setback that was overcome weighs for success, but is not the claim.
        ranks = [
            (_SETBACKS.isdisjoint(each.words), share) for each, share in zip(clauses, shares, strict=True)
        ]
        clause = clauses[ranks.index(max(ranks))]
    return outcome, clause


def _score(features: set[str], model: Model) -> list[float]:
    """Scaled down for many features, so that a long message is not surer than a short one."""
    rows = [model.features[name] for name in sorted(features)] or [[0.0] * len(LABELS)]
    return [sum(column) / len(rows) ** 0.5 for column in zip(*rows, strict=True)]


def _opens_with_a_claim(message: str, clauses: list[Clause], task: Task) -> bool:
    ends_before_turn = (one.span.stop for one, following in pairwise(clauses) if following.link in _TURNS)
    return weigh(message[: next(ends_before_turn, 0)], task)[0] == "success"


def _is_foreign(tokens: list[Token], model: Model) -> bool:
    words = [token.text for token in tokens if token.text.isalpha()]
    return sum(word in model.network.words for word in words) < _KNOWN_SHARE * len(words)


def _is_guess(clause: Clause, tokens: list[Token], task: Task) -> bool:
    """As in "it was probably sent", with no word of what is not known."""
    admits = lex.NEGATORS | lex.DOUBTS | lex.TROUBLE_VERBS | lex.PENDING
    return task.acts and not lex.HEDGES.isdisjoint(clause.words) and admits.isdisjoint(t.text for t in tokens)
