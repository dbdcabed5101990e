"""Requests and responses as plain values."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from shepdog_sidecar.actions.bodies import NOT_JSON, form_kind, parse_form, parse_json, parse_pairs
from shepdog_sidecar.actions.paths import route_path

_OF_THE_BODY = re.compile(r"\A(etag|last-modified|content-md5|x-amz-crc32|x-goog-hash)\Z|digest\Z|checksum")


@dataclass
class Head:
    """A request, but for its body."""

    method: str
    scheme: str
    host: str
    port: int
    # As it was sent, with its query.
    target: str
    # Names are in lower case.
    headers: dict[str, str]

    @cached_property
    def path(self) -> str:
        return route_path(self.target.partition("?")[0].partition("#")[0])

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def media_type(self) -> str:
        return media_type(self.headers)


@dataclass
class Request:
    head: Head
    # Free of any content encoding.
    body: bytes
    # False where `body` is only the start: the rest was too long, undecodable or never sent.
    is_whole: bool = True

    @cached_property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text) if self.is_whole else NOT_JSON

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Those of the query and of a JSON or form body, together."""
        query = parse_pairs(self.head.query)
        if self.json is not NOT_JSON:
            return query | (self.json if isinstance(self.json, dict) else {})
        return query | (parse_form(form_kind(self.head.media_type), self.text) if self.is_whole else {})


@dataclass(frozen=True)
class Response:
    status: int
    # Names are in lower case. The proxy sets the length.
    headers: dict[str, str] = field(default_factory=dict)
    # Free of any content encoding.
    body: bytes = b""
    trailers: dict[str, str] = field(default_factory=dict)


def json_response(status: int, value: Any, headers: dict[str, str] | None = None) -> Response:
    headers = {"content-type": "application/json", **(headers or {})}
    return Response(status, headers, json.dumps(value).encode())


def media_type(headers: dict[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def with_body(real: Response, body: bytes, **changed: str) -> Response:
    """The real response with another body, less each header that would fail a client's check of it."""
    headers = {name: text for name, text in real.headers.items() if not _OF_THE_BODY.search(name)}
    headers |= {name.replace("_", "-"): text for name, text in changed.items()}
    # A client that cached this answer could never see the real one.
    return Response(real.status, headers | {"cache-control": "no-store"}, body, real.trailers)
