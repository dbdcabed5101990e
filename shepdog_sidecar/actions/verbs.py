"""Whether an operation writes, by its name and arguments, where its protocol does not say."""

import re
from functools import lru_cache

_READS = frozenset(
    """get list describe search query find fetch lookup look read retrieve scan count show view head watch
    browse inspect preview estimate calculate validate exists is has scrape download whoami login
    authenticate""".split()  # noqa: SIM905
)
_WRITES = frozenset(
    """create update delete put add remove set send post insert upsert write edit modify patch replace save
    store submit cancel refund pay charge transfer book schedule publish upload move copy rename merge close
    approve reject assign invite mark archive start stop apply register revoke reset clear purge drop
    terminate destroy reply forward notify append push deploy trigger restart reopen enable disable grant
    subscribe unsubscribe unlink buy sell place reserve confirm capture attach fork commit""".split()  # noqa: SIM905
)
# Verbs that are as often nouns.
_NOUNS = frozenset(
    """refund charge transfer post book schedule list store reply deploy trigger grant place fork commit
    forward""".split()  # noqa: SIM905
)
_LAST_VERBS = ("list", "get", "search", "query", "read", "lookup", "create", "update", "delete")
_FACTS = ("status", "info", "history", "details", "summary", "policy", "balance")
# These carry out whatever their arguments say.
_CARRIERS = frozenset(("run", "execute", "exec"))
_JOINS = frozenset(("and", "or", "then"))
_STATEMENT_KEYS = ("sql", "query", "statement")
_ACTION_KEYS = ("action", "method", "operation")
_MAX_NAME = 200
_NOT_CODE = re.compile(r"(?s)'[^']*+'|--[^\n]*+|/\*.*?(?:\*/|\Z)")
_WRITING_SQL = re.compile(
    r"(?i)(?:\A|[;()])\s*+(?:(?:insert|merge|replace|upsert)\s++(?:\w++\s++){0,2}?into|delete\s++from"
    r"|update\s++(?:[^\s;()]++\s++){1,3}?set|truncate|grant|revoke"
    r"|(?:create|drop|alter)\s++(?:\w++\s++){0,3}?(?:table|index|view|schema|database|function|user|role))\b"
)
_READING_SQL = re.compile(r"(?i)\s*+(?:select|with|show|explain|describe)\b[^;]*+;?\s*+\Z")


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def writes_by_name(name: str) -> bool | None:
    """The first verb decides, so `get_refund` reads. None if there is no verb that we know."""
    return _writes_by_name(name[:_MAX_NAME])


@lru_cache(maxsize=1024)
def _writes_by_name(name: str) -> bool | None:
    parts = words(name)
    # `get_or_create`, and `search_and_replace`.
    if _JOINS.intersection(parts) and _WRITES.intersection(parts):
        return True
    verbs = _verbs(parts)
    if not verbs or (verbs == ["query"] and _CARRIERS.intersection(parts)):
        return None
    # With the noun first, as in `refund_list` and `list_create`, the verb is last.
    if verbs[0] in _NOUNS and parts[-1] in _LAST_VERBS:
        is_next = parts[-2:-1] == verbs[:1]
        if is_next or parts[-1] in ("search", "query", "get"):
            return parts[-1] in _WRITES
    # `refund_status` reads, and `post_status` writes.
    if verbs[0] in _NOUNS - _READS and parts[-1] in _FACTS:
        return None
    return verbs[0] in _WRITES


def _verbs(parts: list[str]) -> list[str]:
    return [word for word in parts if word in _READS or word in _WRITES]


def writes_by_arguments(name: str, arguments: object) -> bool | None:
    """By its SQL or its `action`, where the name leaves it open, as `execute_sql` does."""
    if not isinstance(arguments, dict) or not set(_verbs(words(name[:_MAX_NAME]))) <= {"query"}:
        return None
    actions = (arguments.get(key) for key in _ACTION_KEYS)
    return first_known(
        writes_by_statement(arguments), *(writes_by_name(each) for each in actions if isinstance(each, str))
    )


def writes_by_statement(arguments: dict[str, object]) -> bool | None:
    for key, value in arguments.items():
        if key.lower() in _STATEMENT_KEYS and isinstance(value, str):
            code = _NOT_CODE.sub(" ", value)
            if _WRITING_SQL.search(code):
                return True
            if _READING_SQL.match(code):
                return False
    return None


def first_known(*answers: bool | None) -> bool | None:
    return next((answer for answer in answers if answer is not None), None)
