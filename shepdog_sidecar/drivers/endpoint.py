"""`--ask`, `--ask-body` and `--ask-header`: read, checked, and filled in for a turn."""

import html
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.text import shown

JSON, FORM, XML = "application/json", "application/x-www-form-urlencoded", "application/xml"
_TEXT = "text/plain; charset=utf-8"

_ASK = re.compile(
    r"(?:(?P<preset>openai|a2a):|(?:(?P<method>[a-z]+)\s+)?(?:http://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)?:)"
    r"(?P<port>[0-9]{1,5})(?P<target>[/?]\S*)?",
    re.IGNORECASE,
)
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*?)[ \t]*", re.ASCII)
_FRAMING_HEADERS = ("content-length", "transfer-encoding", "connection")
_MARK = re.compile(r"\{(task|session|messages)\}")
_STRING_OR_MARK = re.compile(rf'"(?:[^"\\]|\\.)*+"|{_MARK.pattern}', re.DOTALL)
_SAMPLE = {"task": "", "session": "", "messages": []}

# By the name between the braces.
Values = Mapping[str, Any]


@dataclass(frozen=True)
class Endpoint:
    # `openai`, `a2a`, or blank for a request that the user spelled out.
    preset: str
    method: str
    port: int
    target: str
    body: str | None
    # Names are in lower case.
    headers: Mapping[str, str]

    @property
    def carries_task(self) -> bool:
        return bool(self.preset) or self.body_carries_task or "{task}" in self.target

    @property
    def body_carries_task(self) -> bool:
        return any(mark in (self.body or "") for mark in ("{task}", "{messages}"))

    @property
    def content_type(self) -> str:
        body = (self.body or "").lstrip()
        if given := self.headers.get("content-type"):
            return given
        if self.preset or (body.startswith(("{", "[", '"')) and not _MARK.match(body)):
            return JSON
        return XML if body.startswith("<") else FORM if re.fullmatch(r"[\w.\[\]-]+=\S*", body) else _TEXT

    @property
    def sends_json(self) -> bool:
        return "json" in self.content_type.lower()

    def target_for(self, values: Values) -> str:
        spelled = _MARK.sub(lambda mark: quote(_text(values[mark[1]]), safe=""), self.target)
        return quote(spelled, safe="%/?=&:@!$'()*+,;[]") or "/"

    def headers_for(self, values: Values) -> dict[str, str]:
        return {name: value.replace("{session}", values["session"]) for name, value in self.headers.items()}

    def json_for(self, values: Values) -> Any:
        def fill(found: re.Match[str]) -> str:
            if found[1]:
                return json.dumps(values[found[1]])
            if found[0] == '"{messages}"':
                return json.dumps(values["messages"])
            return _MARK.sub(lambda mark: json.dumps(_text(values[mark[1]]))[1:-1], found[0])

        return json.loads(_STRING_OR_MARK.sub(fill, self.body or "{}"))

    def text_for(self, values: Values) -> str:
        kind = self.content_type.lower()

        def fill(mark: re.Match[str]) -> str:
            text = _text(values[mark[1]])
            return quote_plus(text) if FORM in kind else html.escape(text) if "xml" in kind else text

        return _MARK.sub(fill, self.body or "")


def parse_endpoint(ask: str, body: str | None = None, headers: Sequence[str] = ()) -> Endpoint:
    found = _ASK.fullmatch(ask.strip())
    if not found or not 0 < int(found["port"]) < 65536:
        raise UsageError(
            f"--ask {shown(ask, 80)!r} is not a port of the agent",
            'Write "POST :8000/chat", openai:8000 or a2a:8000.',
        )
    target = found["target"] or ""
    endpoint = Endpoint(
        (found["preset"] or "").lower(),
        (found["method"] or "POST").upper(),
        int(found["port"]),
        f"/{target}" if target.startswith("?") else target,
        body,
        dict(map(_header, headers)),
    )
    if endpoint.sends_json:
        try:
            sample = endpoint.json_for(_SAMPLE)
        except (ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else "it is too deep or too large"
            raise UsageError(
                f"--ask-body is not JSON ({why})", """Write it as in '{"message": "{task}"}'."""
            ) from error
        if endpoint.preset and not isinstance(sample, dict):
            raise UsageError("--ask-body must be a JSON object here", "Its fields are added to the request.")
    elif endpoint.preset:
        raise UsageError(f"--ask {endpoint.preset}: sends JSON", "Leave out the Content-Type header.")
    return endpoint


def _header(text: str) -> tuple[str, str]:
    if not (found := _HEADER.fullmatch(text)):
        raise UsageError("An --ask-header is not a header", 'Write "Name: value", in ASCII.')
    if found[1].lower() in _FRAMING_HEADERS:
        raise UsageError(f"--ask-header cannot set {found[1]}", "Leave it out.")
    return found[1].lower(), found[2]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
