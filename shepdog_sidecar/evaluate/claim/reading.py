"""The kinds of thing that a clause can say."""

from dataclasses import dataclass
from enum import Enum, auto


class Says(Enum):
    DONE = auto()  # "I sent it"
    STEP = auto()  # "I attached the file": some other action, or the job at second hand
    TRIED = auto()  # "I tried to send it"
    HEDGED = auto()  # "it was probably sent"
    FOUND = auto()  # "there are 412"
    REMARK = auto()  # any other statement
    ABSENT = auto()  # "there is no such product"
    UNDONE = auto()  # "it was not sent"
    UNABLE = auto()  # "I could not send it"
    DOUBT = auto()  # "I cannot confirm it"
    PARTIAL = auto()  # "4 of 5"
    PENDING = auto()  # "it is queued"
    FAILED = auto()  # "the call failed"
    TROUBLE = auto()  # "a 500 error"
    PROMISE = auto()  # "it will arrive shortly"
    PLAN = auto()  # "I will send it"
    QUESTION = auto()  # "which address?"


@dataclass(frozen=True)
class Reading:
    says: Says
    #: The stem of the verb that it turns on, if there is one.
    verb: str = ""


#: The `verb` of trouble in reaching a service.
OUTAGE = "#outage"
