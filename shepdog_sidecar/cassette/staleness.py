"""Whether a write would have changed a read's answer. Nothing says so for sure, so this goes by names."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from shepdog_sidecar.actions import paging, verbs
from shepdog_sidecar.actions.paths import is_id
from shepdog_sidecar.actions.recorded import Recorded
from shepdog_sidecar.actions.results import result_in
from shepdog_sidecar.dialects.values import obj

_NOT_A_THING = frozenset(
    """v api rest json by all for to of id batch bulk get list search find fetch read query create update
    delete set add post put send""".split()  # noqa: SIM905
)
# What these write, the other reads.
_SYNONYMS = {"chat": "message", "history": "message", "replie": "message", "scan": "item"}
_DATE = re.compile(r"\d{4}-\d\d")


def _things(text: str) -> set[str]:
    found = {word.removesuffix("s") for word in verbs.words(text) if word not in _NOT_A_THING}
    return {_SYNONYMS.get(word, word) for word in found}


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


class Topic:
    """What one recorded exchange is about."""

    def __init__(self, exchange: Recorded) -> None:
        self._exchange = exchange

    @cached_property
    def things(self) -> set[str]:
        exchange = self._exchange
        if exchange.operation == "aws:Query":
            return {"item"}
        names = [each.partition(":")[2] for each in exchange.operation.split()]
        return _things(" ".join(names or [each for each in exchange.path.split("/") if not is_id(each)]))

    @cached_property
    def ids(self) -> set[str]:
        """Those that its request names."""
        found = {each for each in self._exchange.path.split("/") if is_id(each)}
        for name, value in _leaves(self._exchange.arguments):
            is_named_so = verbs.words(name)[-1:] == ["id"] and isinstance(value, int | str)
            is_shaped_so = isinstance(value, str) and is_id(value) and not value.isdigit()
            if (
                (is_named_so or is_shaped_so)
                and not paging.is_about_paging(name)
                and not _DATE.match(str(value))
            ):
                found.add(str(value))
        return found

    @cached_property
    def made(self) -> str:
        """The id of what it made, unless that is a small number, which turns up anywhere."""
        result = obj(result_in(self._exchange.operation, self._exchange.document))
        ids = [str(each["id"]) for each in (result, *map(obj, result.values())) if each.get("id")]
        return next((each for each in ids if each not in self.ids and len(each) > 3), "")

    @cached_property
    def fields(self) -> set[str]:
        return _things(" ".join(name for name, _ in _leaves(self._exchange.arguments)))

    @cached_property
    def _words(self) -> set[str]:
        exchange = self._exchange
        text = f"{exchange.path} {json.dumps(exchange.arguments)} {exchange.body_text}"
        return set(re.findall(r"[\w-]+", text))

    def mentions(self, id: str) -> bool:
        return self._words.issuperset(re.findall(r"[\w-]+", id))

    def changes(self, read: "Topic") -> bool:
        if self.made and read.mentions(self.made):
            return True
        if not read.ids:
            return bool(self.things & read.things)
        # `GET /orders/7`, after a refund whose `order` is 7.
        return bool(read.things & (self.things | self.fields)) and any(map(self.mentions, read.ids))
