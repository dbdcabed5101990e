"""An outcome that is given in words, as by a tool that catches its errors and returns them as text."""

import re

from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said

_ERROR = re.compile(
    r"(?i)\W{0,4}(?:err(?:or)?\s*+[:!-]|error \w+ing\b|failed(?: to\b|\s*+[:!.-]|\s*+\Z)"
    r"|could ?n[o']t |unable to )"
)
# Among the first few words. Those after a colon or a quote are more often the user's own.
_TROUBLE = re.compile(
    r"(?i)\W{0,4}(?:(?!(?:no|0|without)\b)[\w#$.-]{1,40}+ ){0,4}?"
    r"(error(?! (?!occurred|code|from|while|in\b|\d)\w)|fail(?:ed|ure)"
    r"|denied|declined|rejected|refused|unauthori[sz]ed|forbidden|invalid|illegal"
    r"|insufficient|exceeded|unavailable|cannot|timed out|went wrong|not (?:found|sent|\w{1,20}ed))\b"
)
_START = 300


def said_in_words(text: str, echo: Echo) -> Said:
    """Only a plain error is a refusal. Other words of trouble leave the outcome open."""
    if _ERROR.match(text, 0, _START):
        return Said.REFUSED
    found = _TROUBLE.match(text, 0, _START)
    return Said.MISSING if found and not echo.mentions(found[1]) else Said.NOTHING
