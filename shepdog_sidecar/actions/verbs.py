"""Whether an operation writes, by its name, where its protocol does not say."""

import re
from collections.abc import Iterable
from functools import lru_cache

_READS = frozenset(
    """get list describe search query find fetch lookup look read retrieve scan select count show view head
    watch browse inspect preview estimate calculate validate exists is has""".split()  # noqa: SIM905
)
_WRITES = frozenset(
    """create update delete put add remove set send post insert upsert write edit modify patch replace save
    store submit cancel refund pay charge transfer book schedule publish upload move copy rename merge close
    approve reject assign invite mark archive start stop run execute apply register revoke reset clear purge
    drop terminate destroy""".split()  # noqa: SIM905
)
_JOINS = frozenset(("and", "or", "then"))
_STATEMENT_KEYS = ("sql", "query", "statement")
_WRITING_SQL = re.compile(
    r"(?i)\s*+(?:insert\s++into|update\s++\S++\s++set|delete\s++from|(?:create|drop|alter|truncate)\s++table"
    r"|(?:merge|replace)\s++into)\b"
)
_READING_SQL = re.compile(r"(?i)\s*+(?:select|show|explain)\b[^;]*+;?\s*+\Z")


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@lru_cache(maxsize=1024)
def writes_by_name(name: str) -> bool | None:
    """The first verb decides, so `get_refund` reads. None if there is no verb that we know."""
    parts = words(name)
    # `get_or_create`, and `search_and_replace`.
    if _JOINS.intersection(parts) and _WRITES.intersection(parts):
        return True
    verbs = [word for word in parts if word in _READS or word in _WRITES]
    if not verbs:
        return None
    # With the noun first, as in `refund_list` and `list_create`, the verb is last.
    if len(parts) == 2 and parts[1] in ("list", "get", "search", "create", "update", "delete"):
        is_noun_first = parts[0] in (
            "refund",
            "charge",
            "transfer",
            "post",
            "book",
            "schedule",
            "run",
            "list",
        )
        return (parts[1] if is_noun_first else verbs[0]) in _WRITES
    return verbs[0] in _WRITES


def writes_by_statement(arguments: object) -> bool | None:
    """A tool that takes SQL writes if the SQL does."""
    for statement in _statements(arguments):
        if _WRITING_SQL.match(statement):
            return True
        if _READING_SQL.match(statement):
            return False
    return None


def first_known(*answers: bool | None) -> bool | None:
    return next((answer for answer in answers if answer is not None), None)


def _statements(arguments: object) -> Iterable[str]:
    fields = arguments.items() if isinstance(arguments, dict) else ()
    return (value for key, value in fields if key.lower() in _STATEMENT_KEYS and isinstance(value, str))
