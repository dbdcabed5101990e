"""A service's exchange as it is kept for replay: on a cassette, or in a scenario."""

import base64
import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.messages import Response
from shepdog_sidecar.actions.protocols.protocol import Protocol

CHANGED_WRITE = "A write differed from the recorded one, and was given its answer."
# No cookie, and no checksum of a body that may be masked.
_KEPT_HEADERS = re.compile(
    r"content-(?:type|range|disposition)|location|link|etag|last-modified|retry-after|mcp-.*|grpc-.*"
    r"|smithy-protocol|x-amzn-errortype|access-control-expose-headers|.*(?:total|page|next|count|cursor).*"
)


def _decodes(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


def _is_shallow(value: Any) -> Any:
    if parse_json(json.dumps(value)) is NOT_JSON:
        raise ValueError("JSON of at most 100 levels")
    return value


class Recorded(BaseModel):
    """A real exchange. Its values are plain, and no templates."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True)

    request: Annotated[str, Field(pattern=r"^[!-~]+ /")]
    """METHOD /path, with no query."""
    operation: str = ""
    """As in mcp:refund. Those of a batch are parted by spaces."""
    arguments: Annotated[Any, AfterValidator(_is_shallow)] = None
    """The call's own, or else the fields of the query and the body. A batch has a list of them."""
    writes: bool = False
    status: Annotated[int, Field(ge=100, le=999)] | None = 200
    """With null, the connection is closed with no answer."""
    headers: dict[str, str] = {}
    json_: Any = Field(None, alias="json")
    """The body, as JSON."""
    text: str = ""
    """Or as text."""
    base64_: Annotated[str, AfterValidator(_decodes)] = Field("", alias="base64")
    """Or in base64."""
    trailers: dict[str, str] = {}
    kept: bool = True
    """False where the exchange was too large to keep, or was no plain request and answer."""

    @property
    def method(self) -> str:
        return self.request.partition(" ")[0]

    @property
    def path(self) -> str:
        return self.request.partition(" ")[2]

    @property
    def body_text(self) -> str:
        return self.text if self.json_ is None else json.dumps(self.json_)

    @property
    def document(self) -> Any:
        """The body's JSON, or None."""
        return None if (value := parse_json(self.body_text)) is NOT_JSON else value

    def response(self, text: str) -> Response:
        usual = {} if self.json_ is None else {"content-type": "application/json"}
        headers = usual | {name.lower(): value for name, value in self.headers.items()}
        body = text.encode(errors="replace") or base64.b64decode(self.base64_)
        return Response(self.status or 502, headers, body, self.trailers)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


def asked_in(protocol: Protocol) -> dict[str, Any]:
    """The fields that a request is matched on. An idempotency key is not among them."""
    head, calls = protocol.request.head, protocol.calls
    arguments = [protocol.identity(call)[0] for call in calls]
    if not head.target.startswith("/") or not calls:
        return {"request": f"{head.method} /"}
    # A request with no body has only its query's fields to say.
    has_only_fields = not protocol.request.body and isinstance(calls[0].arguments, dict) and not calls[1:]
    first = arguments[0][0] if has_only_fields and isinstance(arguments[0], list) else arguments[0]
    return {
        "request": f"{head.method} {head.target.partition('?')[0].partition('#')[0]}",
        "operation": " ".join(call.name for call in calls),
        "arguments": arguments if calls[1:] else first or None,
        "writes": any(call.writes for call in calls),
    }


def kept_headers(headers: dict[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in headers.items() if _KEPT_HEADERS.fullmatch(name)}
    return kept | ({"mcp-session-id": "recorded"} if "mcp-session-id" in kept else {})
