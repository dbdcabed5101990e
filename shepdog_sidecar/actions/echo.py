"""What a request itself held. A job that is set to `failed` comes back as `failed`, and that worked."""

from collections.abc import Callable, Iterator
from functools import cached_property

from shepdog_sidecar.actions.verbs import words

STATES = frozenset(("status", "result", "state", "outcome", "stat", "resultcode", "messagetype", "ack"))
_REHEARSALS = frozenset(("dryrun", "isdryrun", "validateonly", "o:testmode", "sandboxmode"))
_DEPTH = 4
# Enough of a value to know it again.
_KEPT = 200


def plain_name(name: object) -> str:
    """Names are compared in lower case, with no `_`, `-` or space."""
    return str(name).lower().replace("_", "").replace("-", "").replace(" ", "")


class Echo:
    def __init__(self, target: str, arguments: Callable[[], object]) -> None:
        """`target` is a path, or an operation's name."""
        self.last_step = target[-_KEPT:].rstrip("/").rpartition("/")[2]
        self._arguments = arguments

    def holds(self, name: str, value: object) -> bool:
        if name in STATES and isinstance(value, str) and self._asks_for(value):
            return True
        return _pair(name, value) in self._pairs

    def mentions(self, phrase: str) -> bool:
        return self._asks_for(phrase) or phrase.lower() in self._text

    @property
    def is_rehearsal(self) -> bool:
        return any(
            plain_name(name) in _REHEARSALS and plain_name(_switch(value)) in ("true", "1", "all", "yes")
            for name, value in self._fields(2)
        )

    def _asks_for(self, state: str) -> bool:
        """POST /applications/7/reject answers `rejected`, and /deny `denied`."""
        stem = state.lower().removesuffix("ed").removesuffix("i")
        return stem != state.lower() and any(word.startswith(stem) for word in words(self.last_step))

    @cached_property
    def _pairs(self) -> set[tuple[str, str]]:
        return {_pair(plain_name(name), value) for name, value in self._fields(_DEPTH)}

    @cached_property
    def _text(self) -> str:
        return "\n".join(value for _, value in self._pairs)

    def _fields(self, depth: int) -> Iterator[tuple[str, object]]:
        level = [self._arguments()]
        for _ in range(depth):
            level = [item for each in level for item in (each if isinstance(each, list) else [each])]
            pairs = [pair for each in level if isinstance(each, dict) for pair in each.items()]
            yield from pairs
            level = [value for _, value in pairs]


def _pair(name: str, value: object) -> tuple[str, str]:
    return "status" if name in STATES else name, str(value)[:_KEPT].lower()


def _switch(value: object) -> object:
    return value.get("enable") if isinstance(value, dict) else value


NO_ECHO = Echo("", dict)
