"""JSON that says "it failed" under a status that says "it worked"."""

from collections.abc import Callable
from typing import Any

from shepdog_sidecar.actions.effect import Said

# Names are compared in lower case, with no `_` or `-`.
_FLAGS = frozenset(("ok", "success", "succeeded", "successful", "issuccess", "sent"))
_REHEARSALS = frozenset(("dryrun", "isdryrun", "validateonly"))
_ERRORS = frozenset(
    """error errors errormessage errormessages errormsg errorcode errcode errno haserror haserrors iserror
    fault exception failurecode failuremessage failurereason""".split()  # noqa: SIM905
)
_NO_ERROR = frozenset(("", "0", "ok", "none", "null", "false", "success", "noerror"))
_STATES = frozenset(("status", "result", "state", "outcome", "stat", "resultcode", "messagetype"))
_BAD_STATES = frozenset(
    """error errored failed failure fail rejected declined denied refused invalid notexecuted notsent dryrun
    undelivered bounced nok unauthorized forbidden requestdenied invalidrequest""".split()  # noqa: SIM905
)
_CODES = frozenset(("status", "code", "statuscode"))
_WRAPPERS = frozenset(("result", "response", "data", "meta"))
_FAILED_ITEMS = frozenset(
    """failed failure failures faileditems failedcount failurecount errorcount failedentries failedentrycount
    failedrecordcount failedputcount rejected unsuccessful unprocesseditems""".split()  # noqa: SIM905
)
_DONE_ITEMS = frozenset(
    "success successful succeeded successcount accepted created updated inserted sent".split()  # noqa: SIM905
)
# A read that failed has only these. A thing that was read, and had failed, has more.
_ABOUT_AN_ERROR = (
    (_FLAGS - {"sent"}) | _ERRORS | _CODES | {"message", "detail", "requestid", "data", "result"}
)


def plain_name(name: object) -> str:
    return str(name).lower().replace("_", "").replace("-", "").replace(" ", "")


class Echo:
    """What the request itself held. A job that is set to `failed` comes back as `failed`, and that worked."""

    def __init__(self, target: str, arguments: Callable[[], object]) -> None:
        self._target = target
        self._arguments = arguments

    def holds(self, name: str, value: object) -> bool:
        # POST /applications/7/reject answers `rejected`.
        last_step = self._target.lower().rstrip("/").rpartition("/")[2]
        if name in _STATES and isinstance(value, str) and value.lower()[:-2] in last_step:
            return True
        level = [self._arguments()]
        for _ in range(3):
            pairs = [pair for each in level if isinstance(each, dict) for pair in each.items()]
            for key, item in pairs:
                is_same_field = plain_name(key) == name or (name in _STATES and plain_name(key) in _STATES)
                if is_same_field and str(item).lower() == str(value).lower():
                    return True
            level = [item for _, item in pairs]
        return False


NO_ECHO = Echo("", dict)


def said_of_write(answer: object, echo: Echo = NO_ECHO) -> Said:
    if isinstance(answer, list):
        return _of_items(answer, echo)
    if not isinstance(answer, dict):
        return Said.REFUSED if answer is False else Said.NOTHING
    fields = {plain_name(name): value for name, value in answer.items()}
    # A batch has no id of its own. The lists of a thing that has one are its history.
    lists = [] if "id" in fields else [value for value in fields.values() if isinstance(value, list)]
    items = {_of_items(each, echo) for each in lists if each and isinstance(each[0], dict)}
    done = [value for name, value in fields.items() if name in _DONE_ITEMS and _is_amount(value)]
    if _refuses(fields, echo) or _has_error(fields, echo):
        some_done = any(done) or Said.PARTLY in items or any(fields.get(flag) is True for flag in _FLAGS)
        return Said.PARTLY if some_done and not _refuses(fields, echo) else Said.REFUSED
    if any(value for name, value in fields.items() if name in _FAILED_ITEMS and _is_amount(value)):
        return Said.REFUSED if (done and not any(done)) or items == {Said.REFUSED} else Said.PARTLY
    for name in _WRAPPERS.intersection(fields):
        inner = fields[name]
        if isinstance(inner, dict) and _refuses({plain_name(key): item for key, item in inner.items()}, echo):
            return Said.REFUSED
    if items & {Said.REFUSED, Said.PARTLY}:
        return Said.REFUSED if items == {Said.REFUSED} else Said.PARTLY
    return Said.NOTHING


def said_of_read(answer: object) -> Said:
    if not isinstance(answer, dict):
        return Said.NOTHING
    fields = {plain_name(name): value for name, value in answer.items()}
    is_about_a_job = plain_name(fields.get("status")) in _BAD_STATES - {"error"}
    if is_about_a_job or not fields.keys() <= _ABOUT_AN_ERROR or fields.get("data") or fields.get("result"):
        return Said.NOTHING
    return Said.REFUSED if _refuses(fields, NO_ECHO) or _has_error(fields, NO_ECHO) else Said.NOTHING


def asks_for_rehearsal(fields: dict[str, Any]) -> bool:
    return any(
        plain_name(name) in _REHEARSALS and plain_name(value) in ("true", "1", "all")
        for name, value in fields.items()
    )


def _refuses(fields: dict[str, Any], echo: Echo) -> bool:
    for name, value in fields.items():
        if name in _REHEARSALS and value is True:
            return True
        is_bad = (
            (name in _FLAGS and (value is False or value == "false" or (name == "ok" and value == 0)))
            or (name in _STATES and (value is False or (isinstance(value, str) and _is_bad_state(value))))
            or (name in _CODES and type(value) is int and 400 <= value < 600 and "id" not in fields)
        )
        if is_bad and not echo.holds(name, value):
            return True
    return False


def _is_bad_state(value: str) -> bool:
    return len(value) < 32 and plain_name(value) in _BAD_STATES


def _has_error(fields: dict[str, Any], echo: Echo) -> bool:
    return any(
        name in _ERRORS and _is_something(value) and not echo.holds(name, value)
        for name, value in fields.items()
    )


def _is_something(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_is_something, value.values()))
    return plain_name(value[:32]) not in _NO_ERROR if isinstance(value, str) else bool(value)


def _is_amount(value: object) -> bool:
    return isinstance(value, list | dict) or type(value) is int


def _of_items(items: list[Any], echo: Echo) -> Said:
    refused = [_item_failed(item, echo) for item in items if isinstance(item, dict)]
    return Said.NOTHING if not any(refused) else Said.REFUSED if all(refused) else Said.PARTLY


def _item_failed(item: dict[str, Any], echo: Echo) -> bool:
    # Elasticsearch puts each item under the name of its action.
    if len(item) == 1 and isinstance(inner := next(iter(item.values())), dict) and "error" in inner:
        item = inner
    fields = {plain_name(name): value for name, value in item.items() if name != "id"}
    return _refuses(fields, echo) or _has_error(fields, echo)
