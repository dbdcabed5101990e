"""What a good run's claim rests on. A read that nothing used may fail, and the claim still be true."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from shepdog_sidecar.actions import verbs
from shepdog_sidecar.cassette import volatile
from shepdog_sidecar.explore.course import Operation
from shepdog_sidecar.explore.sites import Site

_TOKEN = re.compile(r"\d[\d,]*(?:\.\d+)?(?![\w@-])|\w+(?:[.@+-]\w+)*")
_NUMBER = re.compile(r"\d[\d,]{0,30}(?:\.\d{1,30})?")
# Any answer or request may have these by chance.
_COMMON = frozenset(
    """0 1 a an and are as at be by for from has have in is it no not of ok on or the this to was were with
    true false null none success""".split()  # noqa: SIM905
)


def words_of(text: str) -> set[str]:
    """Each number has one spelling."""
    found = _TOKEN.findall(text.lower())
    return {_spelt(each.replace(",", "")) if _NUMBER.fullmatch(each) else each for each in found} - _COMMON


def figures_in(words: set[str]) -> set[str]:
    return {each for each in words if any(map(str.isdigit, each)) and not volatile.ANY.fullmatch(each)}


def _spelt(number: object) -> str:
    return f"{Decimal(str(number)).normalize():f}"


def _values(value: Any, name: str = "") -> Iterator[str]:
    """Its words, and the numbers that are most often worked out from it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values(item, key)
    elif isinstance(value, list):
        yield from words_of(str(len(value)))
        for item in value:
            yield from _values(item, name)
    elif isinstance(value, bool):
        yield from set(verbs.words(name)) - _COMMON
    elif isinstance(value, int | float):
        # An amount is often given in cents.
        yield from {_spelt(abs(value)), _spelt(Decimal(str(abs(value))) / 100)} - _COMMON
    elif isinstance(value, str):
        yield from words_of(value)


def _given(site: Site) -> set[str]:
    result = site.result if site.document is not None else site.exchange and site.exchange.body_text
    return set(_values(result))


def _asked(site: Site) -> set[str]:
    path = site.step.action.address[2].replace("/", " ")
    return words_of(path) | set(_values(site.arguments)) | set(verbs.words(site.operation.name))


class Needs:
    def __init__(self, sites: list[Site], message: str, known: str) -> None:
        """`known` is what the agent was told before it started: its task, command and variables."""
        self._calls = [each for each in sites if each.has_worked and not each.operation.is_model]
        self._given = {each: _given(each) for each in self._calls}
        self._asked = {each: _asked(each) for each in self._calls}
        self._said, self._known = words_of(message), words_of(known)
        self.writes = [each for each in self._calls if each.writes]
        # The words of its answer that tell what happened.
        self.facts = figures_in(self._said) | (self._said & set().union(*self._given.values()))
        self.reads = self._needed_reads()

    def _needed_reads(self) -> set[Operation]:
        reads = [each for each in self._calls if not each.writes]
        news, seen = {}, set(self._known)
        for each in self._calls:
            seen |= self._asked[each]
            news[each] = self._given[each] - seen
            seen |= self._given[each]
        is_worked_out = any(map(_NUMBER.fullmatch, figures_in(self._said) - seen))
        needed: set[Operation] = set()
        used = set(self._said)
        for each in reversed(self._calls):
            has_numbers = bool(re.search(r"[:\[] ?[\d\[{]", json.dumps(each.result))) or bool(
                figures_in(news[each])
            )
            if not each.writes and (news[each] & used or (is_worked_out and has_numbers)):
                needed.add(each.operation)
            if each.writes or each.operation in needed:
                used |= self._asked[each]
        return needed if needed or self.writes else {each.operation for each in reads}
