"""`request` and `response` as expressions see them. A name means the same live and when read back."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_form, parse_json, parse_pairs
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.policy.masking import MASK
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.record.stored import CallFacts, Content
from shepdog_sidecar.scenario.budget import Missing
from shepdog_sidecar.scenario.withheld import Unseen as Unseen
from shepdog_sidecar.scenario.withheld import withheld

_ANY_REQUEST = ("method", "host", "port", "path", "operation", "writes", "handshake", "to_provider")
_KEPT_REQUEST = (
    "query",
    "json",
    "data",
    "text",
    "arguments",
    "number",
    "same_content",
    "same_key",
    "idempotent",
    "sdk_retry",
)
WIRE_REQUEST = (*_ANY_REQUEST, "mcp")
STORED_REQUEST = (*WIRE_REQUEST, *_KEPT_REQUEST)
LIVE_REQUEST = (*_ANY_REQUEST, "headers", *_KEPT_REQUEST)
WIRE_RESPONSE = ("status", "ok", "effect")
TOOL_RESPONSE = ("ok", "effect", "result", "id")
RESPONSE = (*WIRE_RESPONSE, "json", "text", "result", "id", "same_result", "empty")

_OF_THE_BODY = frozenset(("query", "json", "data", "text", "arguments", "result", "id"))


class View:
    """Plain facts, and a body that is parsed only if an expression asks for it.

    `part` is an operation's own share of the body: its arguments, or its result.
    """

    def __init__(self, facts: Mapping[str, Any], content: Content, part: Content | None = None) -> None:
        self._facts = facts
        self._content = content
        self._part = part

    def field(self, name: object) -> Any:
        if name in _OF_THE_BODY:
            value = getattr(self, str(name))
            return withheld(value) if self._is_masked else value
        if name == "to_provider":
            return is_model_provider(self._facts["host"])
        if name not in self._facts:
            raise Unseen
        value = self._facts[str(name)]
        return withheld(value) if name == "path" else value

    @cached_property
    def _is_masked(self) -> bool:
        return any(
            MASK in (text or "")
            for text in (self._content.body, self._content.query, self._part and self._part.body)
        )

    @property
    def text(self) -> str:
        if self._content.truncated or self._content.body is None:
            raise Unseen
        return self._content.body

    @cached_property
    def query(self) -> dict[str, str]:
        if self._content.query is None:
            raise Unseen
        return parse_pairs(self._content.query)

    @cached_property
    def json(self) -> Any:
        value = parse_json(self.text)
        if value is NOT_JSON and self._content.is_json:
            # Masking a secret broke it.
            raise Unseen
        return Missing() if value is NOT_JSON else value

    @cached_property
    def data(self) -> dict[str, Any]:
        if not isinstance(self.json, Missing):
            return self.query | (self.json if isinstance(self.json, dict) else {})
        return self.query | parse_form(self._content.form, self.text)

    @cached_property
    def arguments(self) -> Any:
        return View({}, self._part).json if self._part else self.data

    @cached_property
    def result(self) -> Any:
        return View({}, self._part).json if self._part else self.json

    @property
    def id(self) -> Any:
        found = id_in(self.result)
        return Missing() if found is None else found


def id_in(result: Any) -> Any:
    """The id of what a write made: at the top, or in the one object that the result holds."""
    if not isinstance(result, dict):
        return None
    filled = [value for value in result.values() if value]
    inner = filled[0] if len(filled) == 1 and isinstance(filled[0], dict) else {}
    return result.get("id", inner.get("id"))


def request_view(facts: dict[str, Any], call: CallFacts, content: Content) -> View:
    kept = {name: getattr(call, name) for name in ("same_content", "same_key", "idempotent")}
    return View(facts | _known(kept), content, call.arguments)


def response_view(status: int | None, effect: Effect, call: CallFacts, content: Content) -> View:
    """Where the effect is unknown, so is `ok`, and so is a status that never came."""
    facts: dict[str, Any] = {
        "effect": effect.lower(),
        "status": status,
        "empty": call.empty,
        "same_result": call.same_result,
    }
    if effect is not Effect.UNKNOWN:
        facts |= {"ok": effect is Effect.SUCCEEDED, "status": status or Missing()}
    elif status is None:
        return View({"effect": facts["effect"]}, Content())
    return View(_known(facts), content, call.result)


def _known(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value is not None}
