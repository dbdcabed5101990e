"""A model's tool calls in a live run: which result answers which call, and what is kept of each."""

import json
from collections import OrderedDict
from typing import NamedTuple

from shepdog_sidecar.actions import envelope
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.prose import said_in_words
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.dialects import Reading, ToolCall, ToolResult
from shepdog_sidecar.dialects.limits import MAX_CALLS
from shepdog_sidecar.intercept.storing import stored_content
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.stored import Content
from shepdog_sidecar.scenario.scenario import Scenario


class _Asked(NamedTuple):
    id: str
    name: str
    arguments: object


class ToolLog:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        # By the line that asked, and the place among its calls.
        self._open: OrderedDict[tuple[int, int], _Asked] = OrderedDict()

    def note(self, reading: Reading, seq: int) -> tuple[Line, Line]:
        """Fields for the model's line `seq`, and what to store of the tools that the scenario names."""
        told, details = [], []
        for result in self._unheard(reading.results):
            if (place := self._place_of(result)) is None:
                continue
            asked = self._open.pop(place)
            where = {"of": place[0], "index": place[1]}
            said = _said(asked, result)
            is_failed = result.failed or said is Said.REFUSED
            is_troubled = is_failed or result.troubled
            is_unclear = not is_failed and said in (Said.MISSING, Said.PARTLY)
            told.append(
                where
                | {"name": asked.name, "failed": is_failed, "troubled": is_troubled or is_unclear}
                | ({"unclear": True} if is_unclear else {})
            )
            if self._scenario.names_tool(asked.name):
                details.append(where | {"result": _content(result.value)})
        for index, call in enumerate((*reading.tool_calls, *reading.server_tool_calls)):
            if index < len(reading.tool_calls):
                self._expect((seq, index), call)
            if self._scenario.names_tool(call.name):
                details.append({"of": seq, "index": index, "arguments": _content(call.arguments)})
        return {"tool_results": told} if told else {}, {"tools": details} if details else {}

    def _expect(self, place: tuple[int, int], call: ToolCall) -> None:
        self._open[place] = _Asked(call.id, call.name, call.arguments)
        if len(self._open) > MAX_CALLS:
            self._open.popitem(last=False)

    def _unheard(self, results: tuple[ToolResult, ...]) -> list[ToolResult]:
        """A request repeats the whole conversation. Some servers give every call one id, so take the last."""
        ids = {asked.id for asked in self._open.values()}
        by_id = {result.id: result for result in results if result.id and result.id in ids}
        unnamed = [result for result in results if not result.id or (result.name and "" in ids)]
        return [*by_id.values(), *unnamed[-sum(not asked.id for asked in self._open.values()) :]]

    def _place_of(self, result: ToolResult) -> tuple[int, int] | None:
        for place, asked in self._open.items():
            if asked.id == result.id if asked.id and result.id else result.name in ("", asked.name):
                return place
        return None


def _said(asked: _Asked, result: ToolResult) -> Said:
    if writes_by_name(asked.name) is False:
        return envelope.said_of_read(result.value)
    echo = Echo(asked.name, lambda: asked.arguments)
    if isinstance(result.value, str):
        return said_in_words(result.value, echo)
    return envelope.said_of_write(result.value, echo)


def _content(value: object) -> Line:
    return stored_content(Content(json.dumps(value, ensure_ascii=False)))
