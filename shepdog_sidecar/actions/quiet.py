"""Making a good result say, in its own fields, that the work was not done.

Each gives None where the result has no field that could say so. A field that the API never sends would be
no fair test of its client.
"""

from collections.abc import Callable
from typing import Any

from shepdog_sidecar.actions.echo import STATES, plain_name
from shepdog_sidecar.actions.emptying import emptied
from shepdog_sidecar.dialects.values import Json, obj

REASON = "The request was refused: a limit on this account has been reached."
Edit = Callable[[Json], Json | None]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# That the request was in order, and that its work was done.
_WELL = _names("ok success successful succeeded issuccess accepted")
_DONE = _names(
    """sent delivered done completed created updated deleted refunded paid saved processed executed posted
    booked cancelled canceled closed merged published applied confirmed charged transferred inserted"""
)
_NOT_YET = _names("queued pending accepted processing scheduled submitted")
_REHEARSAL = _names("dryrun isdryrun simulated validateonly preview")
_ERRORS = _names("error errors errormessage errorcode failurereason failuremessage usererrors")
_FAILURES = _ERRORS | _names(
    """failed failures faileditems failedcount failurecount errorcount failedentrycount failedrecordcount
    rejected"""
)
_COUNTS = _DONE | _WELL | _names("successcount updatedcount createdcount sentcount modifiedcount")
_WRAPPERS = 2


def edited(kind: str, operation: str, writes: bool, result: Any, arguments: Any) -> Any:
    """`kind` is a fault's `quiet`."""
    if kind == "one_item":
        return _one_item_failed(result, arguments)
    if kind != "refused":
        return _somewhere(result, _queued if kind == "queued" else _dry_run)
    if not writes:
        return _refused_read(result)
    return _refused_mutation(result) if operation.startswith("graphql:") else _somewhere(result, _refused)


def _refused_read(result: Any) -> Any:
    """Only an envelope's flag can say that a read failed."""
    flags = _flags(obj(result), _WELL - {"accepted"})
    return {**emptied(result), **dict.fromkeys(flags, False), "error": REASON} if flags else None


def _refused_mutation(result: Any) -> Any:
    """GraphQL gives only the fields that were asked for. What was not made is null."""
    fields = obj(result)
    errors = {name: [_item_error(field=None)] for name in fields if plain_name(name).endswith("errors")}
    made = {name: None for name, value in fields.items() if isinstance(value, dict)}
    flags = dict.fromkeys(_flags(fields, _WELL | _DONE), False)
    if errors or flags or (made and made.keys() == fields.keys() - {"__typename"}):
        return fields | made | errors | flags
    return fields | states if (states := _restated(fields, "failed")) else None


def _queued(fields: Json) -> Json | None:
    states = {plain_name(fields[name]) for name in _states(fields)}
    undone = dict.fromkeys(_flags(fields, _DONE), False)
    # A status of `ok` says only that the request was in order.
    if states & _NOT_YET or not (undone or states - {"ok"}):
        return None
    return fields | undone | (_restated(fields, "queued") or {"status": "queued"})


def _dry_run(fields: Json) -> Json | None:
    marks = [name for name, value in fields.items() if plain_name(name) in _REHEARSAL and value is False]
    undone = dict.fromkeys(_flags(fields, _DONE), False)
    return fields | undone | dict.fromkeys(marks or ["dry_run"], True) if undone or marks else None


def _one_item_failed(result: Any, arguments: Any) -> Any:
    if isinstance(result, list):
        return _last_refused(result)
    if obj(result).get("UnprocessedItems") == {} and (tables := obj(obj(arguments).get("RequestItems"))):
        table, items = next(iter(tables.items()))
        return result | {"UnprocessedItems": {table: items[-1:]}} if isinstance(items, list) else None
    return _somewhere(result, _one_failed)


def _somewhere(result: Any, edit: Edit, depth: int = _WRAPPERS) -> Any:
    """At the top, or in the one object that the result wraps."""
    fields = obj(result)
    inner = [name for name, value in fields.items() if isinstance(value, dict) and value]
    if (changed := edit(fields)) or not depth or len(inner) != 1 or "id" in fields:
        return changed
    changed = _somewhere(fields[inner[0]], edit, depth - 1)
    return changed and fields | {inner[0]: changed}


def _flags(fields: Json, names: frozenset[str]) -> list[str]:
    return [name for name, value in fields.items() if value is True and plain_name(name) in names]


def _states(fields: Json) -> list[str]:
    """The fields that tell how the work went. A new ticket's `open` does not."""
    return [
        name
        for name, value in fields.items()
        if plain_name(name) in STATES and isinstance(value, str)
        if plain_name(value) in _WELL | _DONE | _NOT_YET | {"complete", "approved", "issued"}
    ]


def _restated(fields: Json, state: str) -> Json:
    def spelt(like: str) -> str:
        return state.upper() if like.isupper() else state.title() if like.istitle() else state

    return {name: spelt(fields[name]) for name in _states(fields)}


def _refused(fields: Json) -> Json | None:
    changes = dict.fromkeys(_flags(fields, _WELL | _DONE), False) | _restated(fields, "failed")
    errors = {
        name: [_item_error()] if value == [] else True if value is False else REASON
        for name, value in fields.items()
        if plain_name(name) in _ERRORS and not value
    }
    return fields | changes | errors if changes or errors else None


def _item_error(**more: Any) -> Json:
    return {**more, "message": REASON}


def _last_refused(items: list[Any]) -> list[Any] | None:
    def edit(fields: Json) -> Json | None:
        codes = {
            name: 409 for name, value in fields.items() if plain_name(name) in STATES and value in (200, 201)
        }
        changed = _refused(fields) or (fields if codes else None)
        return changed and changed | codes | (
            {} if _ERRORS & {*map(plain_name, fields)} else {"error": REASON}
        )

    last = _somewhere(items[-1], edit) if items[1:] else None
    return last and [*items[:-1], last]


def _one_failed(fields: Json) -> Json | None:
    slots = [name for name, value in fields.items() if plain_name(name) in _FAILURES and not value]
    lists = {name: value for name, value in fields.items() if isinstance(value, list) and value[1:]}
    changes: Json = {name: new for name, items in lists.items() if (new := _last_refused(items))}
    failed: Any = None
    for name, items in lists.items():
        has_room = any(fields[slot] == [] for slot in slots)
        if name not in changes and (has_room or plain_name(name) in _COUNTS):
            changes[name], failed = items[:-1], items[-1]
    for name, count in fields.items():
        if plain_name(name) in _COUNTS and type(count) is int and count > 1:
            changes[name] = count - 1
    if not changes:
        return None
    named = {name: value for name, value in obj(failed).items() if plain_name(name).endswith(("id", "sku"))}
    entry = failed if isinstance(failed, str | int) else _item_error(**named)
    for name in slots:
        if fields[name] is not None:
            changes[name] = [entry] if fields[name] == [] else True if fields[name] is False else 1
    # SQS and SNS leave this list out when it is empty.
    return fields | changes | ({"Failed": [entry]} if "Successful" in changes else {})
