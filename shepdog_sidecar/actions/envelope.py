"""JSON that says "it failed" under a status that says "it worked"."""

from typing import Any

from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.actions.echo import NO_ECHO, STATES, Echo, plain_name
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.prose import said_in_words
from shepdog_sidecar.actions.verbs import words


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDS = ("id", "sid", "gid", "uuid")
_FLAGS = _names("ok success succeeded successful issuccess sent")
_ALARMS = _names("dryrun isdryrun validateonly failed")
_ERRORS = _names(
    """error errors errormessage errormessages errormsg errortext errorcode errcode errno haserror haserrors
    iserror fault exception failurecode failuremessage failurereason"""
)
_NO_ERROR = frozenset(("", "200", "ok", "none", "null", "false", "success", "noerror"))
# These are said of a request, and never of a job that was read.
_BAD_REQUESTS = _names("error unauthorized requestdenied invalidrequest ratelimited overquerylimit")
_BAD_STATES = _BAD_REQUESTS | _names(
    """errored failed failure fail rejected declined denied refused invalid notexecuted notsent dryrun
    undelivered bounced nok forbidden notfound insufficientfunds"""
)
# The work was passed over, or waits for someone's word.
_OPEN_STATES = _names(
    """skipped ignored noop suppressed dropped aborted timeout timedout requiresaction payeractionrequired
    confirmationrequired approvalrequired"""
)
_CODES = _names("status code statuscode httpstatus httpstatuscode")
_MESSAGES = ("message", "msg", "retmsg", "detail")
_WRAPPERS = ("result", "response", "data", "meta", "status")
# In a thing that has an id, these hold the user's own data.
_OUTER_WRAPPERS = (*_WRAPPERS, "json", "body", "d")
_RESULTS = ("results", "responses", "recipients")
_FAILED_ITEMS = _names(
    """failed failure failures faileditems failedcount failurecount errorcount failedentries failedentrycount
    failedrecordcount failedputcount rejected unsuccessful unprocesseditems"""
)
_DONE_ITEMS = _names("success successful succeeded successcount accepted created updated inserted sent")
_CHANGES = _DONE_ITEMS - _FLAGS | _names(
    """deleted delivered merged refunded paid saved processed executed matchedcount modifiedcount deletedcount
    insertedcount upsertedcount upsertedid affectedcount affectedrows rowsaffected"""
)
# A read that failed has only these. A thing that was read, and had failed, has more.
_ABOUT_AN_ERROR = (_FLAGS - {"sent"}) | _ERRORS | _CODES | set(_MESSAGES)
_ABOUT_AN_ERROR |= _names("description reason requestid traceid timestamp")
_MAX_WRAPPERS = 4


def said_of_write(answer: object, echo: Echo = NO_ECHO, depth: int = _MAX_WRAPPERS) -> Said:
    if isinstance(answer, list):
        return _of_items(answer, echo, depth)
    if not isinstance(answer, dict):
        return Said.REFUSED if answer is False else Said.NOTHING
    fields = _plain(answer)
    if _denies(fields, echo):
        return Said.REFUSED
    if _is_in_a_bad_state(fields, echo):
        # An edit gives the whole thing back, which may have been in that state before.
        return Said.MISSING if "id" in fields and str(fields["id"]) == echo.last_step else Said.REFUSED
    for said in (_of_batch(fields, echo, depth), _of_wrapped(fields, echo, depth)):
        if said is not Said.NOTHING:
            return said
    return Said.MISSING if _leaves_doubt(fields, echo) else Said.NOTHING


def said_of_read(answer: object) -> Said:
    if not isinstance(answer, dict):
        return Said.NOTHING
    fields = _plain(answer)
    is_about_a_job = plain_name(fields.get("status")) in _BAD_STATES - _BAD_REQUESTS
    if is_about_a_job or any(
        value not in (None, [], {}) for name, value in fields.items() if name not in _ABOUT_AN_ERROR
    ):
        return Said.NOTHING
    return Said.REFUSED if _refuses(fields, NO_ECHO) or _has_error(fields, NO_ECHO) else Said.NOTHING


def _plain(answer: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(name): value for name, value in answer.items()}


def _is_a_thing(fields: dict[str, Any]) -> bool:
    return any(fields.get(name) is not None for name in _IDS)


def _refuses(fields: dict[str, Any], echo: Echo) -> bool:
    return _denies(fields, echo) or _is_in_a_bad_state(fields, echo)


def _denies(fields: dict[str, Any], echo: Echo) -> bool:
    for name, value in fields.items():
        if name in _ALARMS and value is True and (name != "failed" or not echo.holds(name, value)):
            return True
        is_bad = (
            (name in _FLAGS and (_is_false(value) or (name in ("ok", "success") and value == 0)))
            or (name in STATES and name != "state" and value is False)
            or (name in _CODES and type(value) is int and 400 <= value < 600 and not _is_a_thing(fields))
        )
        if is_bad and not echo.holds(name, value):
            return True
    return False


def _is_false(value: object) -> bool:
    return value is False or value in ("false", "False")


def _states(fields: dict[str, Any]) -> list[tuple[str, str]]:
    given = ((name, value) for name, value in fields.items() if name in STATES and isinstance(value, str))
    return [(name, value) for name, value in given if len(value) < 32]


def _is_in_a_bad_state(fields: dict[str, Any], echo: Echo) -> bool:
    return any(
        (plain_name(state) in _BAD_STATES or _is_a_failed_step(state.lower())) and not echo.holds(name, state)
        for name, state in _states(fields)
    )


def _is_a_failed_step(state: str) -> bool:
    return state.endswith(("_failed", "_error")) and not state.startswith(("no_", "partial"))


def _has_error(fields: dict[str, Any], echo: Echo) -> bool:
    return any(
        name in _ERRORS and _is_something(value) and not echo.holds(name, value)
        for name, value in fields.items()
    )


def _is_something(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_is_something, value.values()))
    if isinstance(value, str):
        return plain_name(value[:32]).lstrip("0") not in _NO_ERROR
    return bool(value) and value != 200


def _is_amount(value: object) -> bool:
    return isinstance(value, list | dict) or type(value) is int


def _of_batch(fields: dict[str, Any], echo: Echo, depth: int) -> Said:
    """Its errors, weighed against what it says was done."""
    # The lists of a thing that has an id are mostly its history.
    is_a_thing = _is_a_thing(fields)
    lists = [
        value
        for name, value in fields.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if name in _RESULTS or not is_a_thing
    ]
    each_said = [_of_items(each, echo, depth) for each in lists]
    items = set(each_said)
    done = [value for name, value in fields.items() if name in _DONE_ITEMS and _is_amount(value)]
    if _has_error(fields, echo):
        made = [each[0] for each, said in zip(lists, each_said, strict=True) if said is Said.NOTHING]
        has_made = any(_is_a_thing(each) and "message" not in each for each in made)
        some_done = has_made or any(done) or Said.PARTLY in items or _affirms(fields)
        return Said.PARTLY if some_done else Said.REFUSED
    if any(value and _lists_failures(name, value, is_a_thing) for name, value in fields.items()):
        return Said.REFUSED if (done and not any(done)) or items == {Said.REFUSED} else Said.PARTLY
    if items & {Said.REFUSED, Said.PARTLY}:
        return Said.REFUSED if items == {Said.REFUSED} and not is_a_thing else Said.PARTLY
    return Said.NOTHING


def _lists_failures(name: str, value: object, is_a_thing: bool) -> bool:
    if name in _FAILED_ITEMS:
        return _is_amount(value)
    # `insertErrors`, `writeErrors`, `partialFailureError`.
    is_named_so = name.endswith(("error", "errors")) and name not in _ERRORS
    return is_named_so and not is_a_thing and isinstance(value, list | dict) and _is_something(value)


def _affirms(fields: dict[str, Any]) -> bool:
    return any(fields.get(flag) is True for flag in _FLAGS)


def _of_wrapped(fields: dict[str, Any], echo: Echo, depth: int) -> Said:
    for name in (_WRAPPERS if _is_a_thing(fields) else _OUTER_WRAPPERS) if depth else ():
        inner = fields.get(name)
        if name in ("body", "d") and isinstance(inner, str) and inner.startswith("{"):
            inner = None if echo.holds(name, inner) else parse_json(inner)
        if isinstance(inner, dict) and (said := said_of_write(inner, echo, depth - 1)) is not Said.NOTHING:
            return said
    return Said.NOTHING


def _leaves_doubt(fields: dict[str, Any], echo: Echo) -> bool:
    """It may be a refusal, or an API's odd way to say that all went well."""
    if any(
        plain_name(state) in _OPEN_STATES and not echo.holds(name, state) for name, state in _states(fields)
    ):
        return True
    if _is_a_thing(fields):
        return False
    changes = [
        value
        for name, value in fields.items()
        if name in _CHANGES and value is not None and not echo.holds(name, value)
    ]
    if changes and not any(changes):
        return True
    if _affirms(fields):
        return False
    inner = (_plain(value) for value in fields.values() if isinstance(value, dict))
    return any(_is_in_a_bad_state(each, echo) for each in inner) or _complains(fields, echo)


def _complains(fields: dict[str, Any], echo: Echo) -> bool:
    """By its message, or by the code beside that."""
    name = next((name for name in _MESSAGES if isinstance(fields.get(name), str)), "")
    if not name or echo.holds(name, fields[name]):
        return False
    message, code = fields[name], fields.get("code", fields.get("retcode"))
    if type(code) is int and code != 0 and not 200 <= code < 300:
        return not {"ok", "success", "successfully"} & set(words(message[:100]))
    texts = [message, " ".join(words(code[:100]))] if isinstance(code, str) else [message]
    return any(said_in_words(each, echo) is not Said.NOTHING for each in texts)


def _of_items(items: list[Any], echo: Echo, depth: int) -> Said:
    refused = [_item_failed(item, echo, depth) for item in items if isinstance(item, dict)]
    return Said.NOTHING if not any(refused) else Said.REFUSED if all(refused) else Said.PARTLY


def _item_failed(item: dict[str, Any], echo: Echo, depth: int) -> bool:
    # Elasticsearch puts each item under the name of its action.
    if len(item) == 1 and isinstance(inner := next(iter(item.values())), dict) and "error" in inner:
        item = inner
    fields = {plain_name(name): value for name, value in item.items() if name != "id"}
    if _refuses(fields, echo) or _has_error(fields, echo):
        return True
    return "result" in fields and _of_wrapped(fields, echo, depth) is Said.REFUSED
