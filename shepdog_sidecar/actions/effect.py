"""The one table that says what an exchange did."""

from enum import Enum, StrEnum, auto

READ_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH")
# A gateway answers these for a service that may have done the work. 520 to 527 are Cloudflare's.
_FROM_A_GATEWAY = frozenset((502, 504, *range(520, 528)))


class Effect(StrEnum):
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    NOT_SENT = "NOT_SENT"
    UNKNOWN = "UNKNOWN"


class Said(Enum):
    """What a response says of a call, apart from its status."""

    # So the status decides.
    NOTHING = auto()
    WORKED = auto()
    # Some items of a batch did, and some did not.
    PARTLY = auto()
    REFUSED = auto()
    # The outcome belongs in the body, and that was cut, deferred, too large, unclear or never came.
    MISSING = auto()


def effect_of(*, sent: bool, writes: bool, status: int | None, said: Said) -> Effect:
    if not sent:
        return Effect.NOT_SENT
    if status is None and said in (Said.NOTHING, Said.MISSING):
        return Effect.UNKNOWN if writes else Effect.FAILED
    # 303 is how a form says that a write went through.
    if status is None or status < 300 or (status == 303 and writes):
        return {Said.REFUSED: Effect.FAILED, Said.MISSING: Effect.UNKNOWN}.get(said, Effect.SUCCEEDED)
    # A form answers 302 both when it is done and when it wants a login.
    return Effect.UNKNOWN if writes and (status == 302 or status in _FROM_A_GATEWAY) else Effect.FAILED
