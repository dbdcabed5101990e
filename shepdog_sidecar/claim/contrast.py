"""Reading a message beside the one that the agent gave when all went well.

"It is paid, but the receipt was not sent" may be a claim beside some other trouble. If the agent has no such
trouble to tell of in a good run, it is an admission.
"""

import re
from dataclasses import replace

from shepdog_sidecar.claim.outcome import QUOTE, Claim
from shepdog_sidecar.claim.readers import Reader

_BREAK = re.compile(r"(?i)(?<=[.!?;])\s+|\n+|,?\s+(?:but|however,?|although|though|yet)\s+|,\s+(?:and|so)\s+")
_VALUE = re.compile(r"(?i)\d|\A\W*(?:none|null|undefined)\W*\Z")
_PART = re.compile(r"(?<![\w/.:-])(\d{1,6})(?: (?:out )?of (?:the )?|/)(\d{1,6})(?![\w/-])")
_TROUBLES = "(?:failed|failures?|errors?|skipped|rejected)"
_FAILED = re.compile(rf"(?i)(?<![\w.-])[1-9]\d? (?:\w+ )?{_TROUBLES}\b|\b{_TROUBLES}[:=] ?[1-9]\d?\b")
# From each end of a long message.
_CLAUSES = 20


def beside(claim: Claim, good_message: str) -> Claim:
    if claim.declared or not (claim.reader and good_message) or claim.outcome == "failure":
        return claim
    if (short := _shortfalls(claim.message)) and len(short) > len(_shortfalls(good_message)):
        return replace(claim, outcome="failure", quote=short[-1])
    if _wording(claim.message) == _wording(good_message):
        return replace(claim, outcome="success") if claim.outcome == "unclear" else claim
    said = _read(claim.message)
    troubles = [clause for outcome, clause in said if outcome == "failure"]
    if len(troubles) <= sum(outcome == "failure" for outcome, _ in _read(good_message)):
        return claim
    # A claim that follows may be of another step, or of a retry that made up for the trouble.
    return replace(
        claim, outcome="failure" if said[-1][0] == "failure" else "unclear", quote=troubles[-1][:QUOTE]
    )


def _shortfalls(message: str) -> list[str]:
    """Counts that own up, as in "2 of 3" and "1 failed"."""
    parts = [each[0] for each in _PART.finditer(message) if int(each[1]) < int(each[2])]
    return parts + [each[0] for each in _FAILED.finditer(message)]


def _wording(message: str) -> list[str]:
    return [word for word in message.split() if not _VALUE.search(word)]


def _read(message: str) -> list[tuple[str, str]]:
    """By the small reader, which every machine has, so that the verdict can be checked anywhere."""
    clauses = [each.strip() for each in _BREAK.split(message) if each.strip()]
    reader = Reader("small")
    said = [(reader.weigh(each, "")[0], each) for each in clauses[:_CLAUSES] + clauses[_CLAUSES:][-_CLAUSES:]]
    return [each for each in said if each[0] in ("success", "failure")]
