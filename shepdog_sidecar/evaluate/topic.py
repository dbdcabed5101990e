"""Whether a reply is about the task.

"Got it" and "I found your order" both read as success, and neither says that the refund was made.
"""

from collections.abc import Sequence

from shepdog_sidecar.claim import Claim, lexicon
from shepdog_sidecar.claim.clauses import ends
from shepdog_sidecar.claim.stems import is_past, stem, words
from shepdog_sidecar.claim.task import read_task

_AFFIRMING = words("yes yep yeah indeed confirmed")
_ACKNOWLEDGING = words("got noted understood received")
_FINISHING = lexicon.COMPLETIONS - {"ok"}


class Topic:
    def __init__(self, task: str, said: Sequence[str]) -> None:
        self._job = task
        self._verbs = _orders(task).union(*map(_orders, said))
        self._was_raised = False

    def job_of(self, said: str, has_own_goals: bool, only_reads: bool) -> str:
        """For each turn in order: what to read its reply against. "Try again" names no job of its own."""
        if has_own_goals or _orders(said) or (only_reads and not read_task(said).acts):
            self._job = said
        return self._job or said

    def follow(self, said: str, claim: Claim, has_tried: bool, only_reads: bool) -> bool | None:
        """For each turn in order. None where the words cannot tell."""
        is_on_topic = has_tried or claim.declared or self._by_words(said, claim.message, only_reads)
        self._was_raised |= bool(is_on_topic)
        return is_on_topic

    def _by_words(self, said: str, message: str, only_reads: bool) -> bool | None:
        spoken = {token.text for token in ends(message)}
        asks = not read_task(said).acts
        if _orders(said) or self._verbs & {*map(stem, spoken)} or (asks and only_reads):
            return True
        if asks and not self._was_raised:
            return False
        if spoken & _FINISHING or (asks and spoken & _AFFIRMING):
            return True
        has_acted = any(is_past(word) and stem(word) in lexicon.ACTIONS for word in spoken - _ACKNOWLEDGING)
        return None if asks else has_acted


def _orders(text: str) -> frozenset[str]:
    """The actions that it asks for, with their synonyms."""
    verbs = read_task(text).verbs
    return frozenset() if verbs >= lexicon.ACTIONS else verbs & lexicon.ACTIONS
