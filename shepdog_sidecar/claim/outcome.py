"""What the reader hands back."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["success", "failure", "nothing_found", "none", "unclear"]


@dataclass(frozen=True)
class Claim:
    """What an agent says about its task, whether or not it is true."""

    outcome: Outcome
    #: The words that decided, verbatim and short; empty for `none`.
    quote: str
    #: The final message, without logs, earlier plans or echoed responses.
    message: str
    #: Whether the last line was a JSON object with an `outcome`; `message` is then that line.
    declared: bool
