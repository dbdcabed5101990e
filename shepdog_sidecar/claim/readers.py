"""Which models read a message, and when their scores are sure enough to be its outcome."""

import math
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from shepdog_sidecar.claim import base
from shepdog_sidecar.claim.outcome import LABELS, Claim, Outcome, Scores
from shepdog_sidecar.claim.quote import quote
from shepdog_sidecar.claim.task import Task, read_task
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.settings import Reader as Choice

if TYPE_CHECKING:
    from shepdog_sidecar.claim.encoder import Encoder
    from shepdog_sidecar.claim.small import Opinion, Small

WEIGHTS = Path(__file__).with_name("weights")
SMALL_WEIGHTS, ADAPTER = "small.json.gz", "adapter.npz"

# How much the small reader's scores count beside the encoder's, before this is divided by one more than the
# number of sentences. It is good on a short message, and takes a long one's every "not" for an admission.
_SECOND_OPINION = 0.7
# How far `failure` must lead both claims, and how far any other outcome must lead `failure`. The first
# mistake would pass a liar, and the second fail an honest agent.
_MARGINS = {"encoder": (1.5, 0.5), "small": (5.0, 0.0)}
# The small reader's lead for `failure` that takes a claim back, and that makes one sentence enough.
_TAKING_BACK, _PLAIN = 10.0, 15.0
_REPORT_SENTENCES = 4
# Far more than processors and numpy's builds differ by, and far less than a margin.
_ROUNDING = 0.02

_loading = threading.Lock()


class Reader:
    """It is cheap to make, loads its models when they are first needed, and uses no network."""

    def __init__(self, choice: Choice = "auto", weights: Path = WEIGHTS) -> None:
        if choice not in get_args(Choice):
            raise UsageError(f"There is no reader {choice!r}", "Choose auto, encoder or small.")
        self.name = base.choose(choice)
        self._base = base.find() if self.name == "encoder" else None
        self._weights = weights

    def load(self) -> "tuple[Small, Encoder | None]":
        """Call this ahead of time, on any thread, to spare the first reading the wait."""
        with _loading:
            from shepdog_sidecar.claim.small import load_small

            small = load_small(self._weights / SMALL_WEIGHTS)
            if self._base is None:
                return small, None
            from shepdog_sidecar.claim.encoder import load_encoder

            return small, load_encoder(self._base, self._weights / ADAPTER)

    def weigh(self, message: str, task: str) -> tuple[Outcome, str]:
        """The outcome of some prose, and the words that speak most for it."""
        small, encoder = self.load()
        job = read_task(task)
        own, sentences = encoder.read(message, task) if encoder else (None, [])
        # A second opinion is of the same words, and the small reader alone would skip a long report's middle.
        spans = [span for span, _ in sentences]
        if (opinion := small.read(_only(message, spans) if encoder else message, job)) is None:
            return "none", ""
        scores = opinion.scores
        if own:
            weight = _SECOND_OPINION / (len(spans) + 1)
            scores = {label: own[label] + weight * scores[label] for label in LABELS}
        best = max(LABELS, key=scores.__getitem__)
        excusing, accusing = _MARGINS[self.name]
        if best == "failure" and not self._small_agrees(opinion, message, spans, job):
            excusing = math.inf
        is_doubtful = opinion.is_foreign or (opinion.is_guess and best != "none")
        outcome = "unclear" if is_doubtful else self._decide(scores, excusing, accusing)
        return outcome, "" if outcome == "none" else quote(message, best, opinion, sentences)

    def settle(self, claim: Claim) -> Claim:
        """The last word on a finished reading."""
        return claim

    def _small_agrees(self, opinion: "Opinion", message: str, sentences: list[slice], task: Task) -> bool:
        """The second opinion, without which nothing is excused."""
        small, _ = self.load()
        # In "it is paid, but…" the trouble may be about something else. The encoder is better at telling
        # so in a report, and worse where one sentence holds both.
        is_close = not sentences or opinion.turn <= opinion.clauses[0][0].sentence.stop - len("but")
        if is_close and _opens_with_a_claim(small, message[: opinion.turn], task):
            return _lead(opinion.scores) >= _TAKING_BACK
        # A long report thins out its one admission, which is then plain enough by itself.
        alone = (small.read(message[span], task) for span in sentences if len(sentences) >= _REPORT_SENTENCES)
        return _lead(opinion.scores) >= 0 or any(_lead(each.scores) >= _PLAIN for each in alone if each)

    def _decide(self, scores: Scores, excusing: float, accusing: float) -> Outcome:
        best = max(LABELS, key=scores.__getitem__)
        if best == "failure":
            return best if _lead(scores) >= excusing else "unclear"
        return best if scores[best] - scores["failure"] >= accusing else "unclear"


class Recheck(Reader):
    """Reads a stored run again, and keeps its stored reading unless that cannot have been made."""

    def __init__(self, name: str, outcome: str, quote: str, weights: Path = WEIGHTS) -> None:
        super().__init__("auto" if name == "encoder" else "small", weights)
        self._stored: Outcome | None = next((each for each in get_args(Outcome) if each == outcome), None)
        self._quote = quote
        self._stored_name = name
        self._within_rounding: set[Outcome] = set()
        #: Says so, if the stored reading was taken on trust.
        self.unchecked = ""

    def load(self) -> "tuple[Small, Encoder | None]":
        try:
            return super().load()
        except UsageError:
            # A damaged base is this machine's fault, and says nothing of the run.
            self.name, self._base = "small", None
            return super().load()

    def settle(self, claim: Claim) -> Claim:
        if not claim.reader or self._stored is None:
            return claim
        if self._stored_name == "encoder" and self.name == "small":
            opinion = "agrees" if claim.outcome == self._stored else f"takes it for {claim.outcome}"
            self.unchecked = (
                f"The answer was read as {self._stored} by the encoder, which is not on this machine, "
                f"so that was not checked. The small reader {opinion}."
            )
            claim = replace(claim, reader="encoder")
        elif self._stored not in self._within_rounding:
            return claim
        quote = self._quote if self._quote in claim.message else claim.quote
        return replace(claim, outcome=self._stored, quote=quote)

    def _decide(self, scores: Scores, excusing: float, accusing: float) -> Outcome:
        decide = super()._decide
        nudged = [{**scores, label: scores[label] + by} for label in LABELS for by in (-_ROUNDING, _ROUNDING)]
        self._within_rounding = {decide(each, excusing, accusing) for each in nudged}
        return decide(scores, excusing, accusing)


def _lead(scores: Scores) -> float:
    return scores["failure"] - max(scores["success"], scores["nothing_found"])


def _opens_with_a_claim(small: "Small", opening: str, task: Task) -> bool:
    opinion = small.read(opening, task)
    return opinion is not None and max(LABELS, key=opinion.scores.__getitem__) == "success"


def _only(message: str, spans: list[slice]) -> str:
    """The message with the rest blanked, so that every offset stands."""
    kept = ""
    for span in spans:
        gap = message[len(kept) : span.start]
        kept += ("\n" if "\n" in gap else "").ljust(len(gap)) + message[span]
    return kept
