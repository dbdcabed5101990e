"""`request` and `response` as expressions see them, live and when read back from `exchanges.jsonl`."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from shepdog_sidecar.policy.masking import MASK, looks_secret
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.scenario.bodies import NOT_JSON, form_kind, parse_form, parse_json, parse_pairs
from shepdog_sidecar.scenario.budget import Missing
from shepdog_sidecar.scenario.play import Request

MAX_STORED_CHARACTERS = 1024 * 1024
READS = ("GET", "HEAD", "OPTIONS", "TRACE")
_SHORTEST_KEY = 12
_PAIR = re.compile(r"(?P<lead>(?<![^&])(?P<name>[^&=]{1,64})=)(?P<value>[^&]+)")
_JSON_FIELD = re.compile(r'(?P<lead>"(?P<name>[\w.-]{1,64})"\s*+:\s*+")(?P<value>(?:[^"\\]|\\.)++)')

WIRE_REQUEST = ("method", "host", "port", "path", "writes", "mcp")
_KEPT_REQUEST = ("query", "json", "data", "text", "number", "same_content", "same_key")
STORED_REQUEST = (*WIRE_REQUEST, *_KEPT_REQUEST)
LIVE_REQUEST = ("method", "host", "port", "path", "writes", "headers", *_KEPT_REQUEST)
WIRE_RESPONSE = ("status", "ok")
RESPONSE = (*WIRE_RESPONSE, "json", "text", "empty")


class Unseen(Exception):
    """An expression asked for something that the record does not hold."""


class Withheld(str):
    """A stored value that was masked. Reading it is `Unseen`, so that no rule holds merely by its loss."""


def _withheld(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _withheld(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_withheld(item) for item in value]
    return Withheld(value) if value == MASK else value


def is_ok(method: str, status: object) -> bool:
    # 303 is how a form says that a write went through.
    return isinstance(status, int) and (200 <= status < 300 or (status == 303 and method not in READS))


class View:
    """Plain facts, and a body that is parsed only if an expression asks for it."""

    def __init__(self, facts: Mapping[str, Any], content: Line) -> None:
        self._facts = facts
        self._content = content

    def field(self, name: object) -> Any:
        if name in ("query", "json", "data", "text"):
            return getattr(self, str(name))
        if name not in self._facts:
            raise Unseen
        value = self._facts[str(name)]
        return Missing() if value is None and name == "status" else value

    def _stored(self, key: str) -> str:
        if not isinstance(text := self._content.get(key), str):
            raise Unseen
        return text

    @property
    def text(self) -> str:
        if self._content.get("truncated"):
            raise Unseen
        return self._stored("body")

    @cached_property
    def query(self) -> dict[str, str]:
        return parse_pairs(self._stored("query"))

    @cached_property
    def json(self) -> Any:
        value = parse_json(self.text)
        if value is NOT_JSON and self._content.get("is_json"):
            # Masking a secret broke it.
            raise Unseen
        return Missing() if value is NOT_JSON else value

    @cached_property
    def data(self) -> dict[str, Any]:
        if not isinstance(self.json, Missing):
            return self.query | (self.json if isinstance(self.json, dict) else {})
        return self.query | parse_form(str(self._content.get("form", "")), self.text)


class StoredView(View):
    def __init__(self, facts: Mapping[str, Any], content: Line) -> None:
        super().__init__(facts, content)
        self._is_masked = any(isinstance(text, str) and MASK in text for text in content.values())

    def field(self, name: object) -> Any:
        value = super().field(name)
        return _withheld(value) if self._is_masked else value


def request_content(request: Request) -> Line:
    form = form_kind(request.headers.get("content-type", ""))
    return {"query": request.query, **body_content(request.body), **({"form": form} if form else {})}


def body_content(body: bytes) -> Line:
    return {"body": body.decode(errors="replace")}


def for_storing(content: Line) -> Line:
    """The proxy masks the secrets that it knows, and known shapes. Here they are known by a field's name."""
    body = content["body"]
    stored = dict(content)
    if "query" in content:
        stored["query"] = _PAIR.sub(_mask_field, content["query"])
    if len(body) > MAX_STORED_CHARACTERS:
        # Nothing is kept: a cut could halve a secret, which would then escape masking.
        return stored | {"body": "", "truncated": True}
    is_json = parse_json(body) is not NOT_JSON
    fields = _PAIR if content.get("form") == "pairs" and not is_json else _JSON_FIELD
    return stored | {"body": fields.sub(_mask_field, body), "is_json": is_json}


def _mask_field(field: re.Match[str]) -> str:
    name, value = field["name"], field["value"]
    # A short "key" is an issue's or a sort order's, and a check may well need it.
    is_plain_key = name.lower().endswith("key") and len(value) < _SHORTEST_KEY
    return field["lead"] + MASK if looks_secret(name, "") and not is_plain_key else field[0]
