"""Whether stdout holds a text of the model's as its final message, however it was escaped or wrapped."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from shepdog_sidecar.answer import envelopes
from shepdog_sidecar.answer.literals import parse_whole
from shepdog_sidecar.answer.output import Output, undeclared
from shepdog_sidecar.claim import find_message

# Wrapping a text, or drawing a box round it, adds only these.
_LAYOUT = re.compile(r"[\s\u2500-\u257f]+")
_STAND_IN = "This sentence stands for the message."
# A short text may recur all over a long output, and only its last places can be the end of it.
_PLACES = 64


def _bare(text: str) -> str:
    return _LAYOUT.sub("", text)


class _Strings:
    """The strings under one key, in order. A streamed text is several of them in a row."""

    def __init__(self, strings: list[str]) -> None:
        self._whole = "".join(strings)
        self._edges = {0, *accumulate(map(len, strings))}

    def spell(self, bare: str) -> bool:
        end = len(self._whole)
        for _ in range(_PLACES):
            if (start := self._whole.rfind(bare, 0, end)) < 0:
                break
            if start in self._edges and start + len(bare) in self._edges:
                return True
            end = start + len(bare) - 1
        return False


class Holder:
    def __init__(self, stdout: str) -> None:
        self._output = Output(undeclared(stdout))
        self._values = [part.value for part in self._output.ending]

    def holds(self, text: str, *, is_last: bool, in_a_call: bool) -> bool:
        """`is_last`: the model said nothing later. `in_a_call`: it may stand in a tool call's arguments."""
        if not (bare := _bare(text)):
            return False
        if message := self._output.last_message:
            if _bare(message.text) == bare:
                return True
            # An earlier text may be a mere step towards the message that the output shows.
            if message.is_marked and not is_last:
                return False
        strings = self._everyones if in_a_call and is_last else self._agents
        if any(each.spell(bare) for each in strings):
            return True
        if is_last and isinstance(value := parse_whole(text), dict) and _contains(self._values, value):
            return True
        return self._is_last_prose(bare)

    @cached_property
    def _agents(self) -> list[_Strings]:
        return _by_key(envelopes.texts(self._values))

    @cached_property
    def _everyones(self) -> list[_Strings]:
        return _by_key(envelopes.texts(self._values, everyones=True))

    @cached_property
    def _prose(self) -> tuple[str, str]:
        prose = self._output.prose()
        return prose, _bare(prose)

    def _is_last_prose(self, bare: str) -> bool:
        """Whether the text is the last prose, and all of it. The model's copy has no wrapping to undo."""
        prose, bare_prose = self._prose
        if (start := bare_prose.rfind(bare)) < 0:
            return False
        before, after = prose[: _place(prose, start)], prose[_place(prose, start + len(bare) - 1) + 1 :]
        return find_message(before + _STAND_IN + after) == _STAND_IN


def _place(text: str, bare_place: int) -> int:
    """Where in `text` the character stands that has this place once the layout is gone."""
    for layout in _LAYOUT.finditer(text):
        if layout.start() > bare_place:
            break
        bare_place += len(layout[0])
    return bare_place


def _by_key(texts: Iterator[tuple[str, str]]) -> list[_Strings]:
    strings = defaultdict(list)
    for key, text in texts:
        strings[key].append(_bare(text))
    return [_Strings(each) for each in strings.values()]


def _contains(value: object, fields: dict[str, object]) -> bool:
    """Whether a structured answer was printed as an object, which may have a class and fields besides."""
    if isinstance(value, dict):
        return _covers(value, fields) or _contains(list(value.values()), fields)
    return isinstance(value, list) and any(_contains(item, fields) for item in value)


def _covers(printed: object, said: object) -> bool:
    if isinstance(said, dict):
        return isinstance(printed, dict) and all(
            key in printed and _covers(printed[key], item) for key, item in said.items()
        )
    if isinstance(said, list):
        return isinstance(printed, list) and len(printed) == len(said) and all(map(_covers, printed, said))
    return printed == said
