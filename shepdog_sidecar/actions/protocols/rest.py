"""Plain HTTP: the method says if it writes, and the status if it worked, unless the JSON says otherwise."""

import re
from hashlib import sha256
from typing import Any

from shepdog_sidecar.actions import envelope, formats, intent
from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response, media_type
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol, Trouble
from shepdog_sidecar.dialects.values import peek

# Enough for a read's error, or for a fault that is not JSON.
_GLANCE_BYTES = 2 * 1024
# JSON, XML or a batch.
_READ_WHOLE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:[{[]|--|<(?!!doctype html|html))")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
_TURNED_BACK = re.compile(r"(?i)/(?:log|sign)[-_]?in\b|[/?&]errors?\b")
_MAY_REHEARSE = re.compile(rb"(?i)dry|only|mode")
# Their SDKs look for the error's fields one level down, and Stripe's crashes on any other shape.
_NESTED_ERRORS = ("stripe-version", "x-stripe-client-user-agent", "x-stainless-lang", "x-goog-api-client")


class Rest(Protocol):
    def __init__(self, request: Request, name: str = "", writes: bool | None = None) -> None:
        method = request.head.method
        call = Call(name, intent.writes(request) if writes is None else writes, said=Said.NOTHING)
        call.idempotent = method in ("PUT", "DELETE")
        super().__init__(request, [call])

    def begin(self, status: int, headers: dict[str, str]) -> None:
        super().begin(status, headers)
        self.calls[0].handshake |= status == 101

    def feed(self, piece: bytes) -> bool:
        wants_more = super().feed(piece)
        if len(self._body) <= _GLANCE_BYTES or self.keeps_results:
            return wants_more
        return wants_more and self.calls[0].writes and _READ_WHOLE.match(self._body) is not None

    def read(self, body: str, is_whole: bool) -> None:
        (call,) = self.calls
        is_json = body[:64].lstrip("\ufeff \t\r\n").startswith(("{", "[", "false"))
        value = self._parsed(body) if is_whole and is_json else NOT_JSON
        is_whole = is_whole and not (value is NOT_JSON and self._looks_cut(body))
        call.result = body if value is NOT_JSON else value
        if call.writes:
            call.said = self._of_write(body, value, is_whole, is_json)
        elif formats.is_fault(body):
            call.said = Said.REFUSED
        elif self._is_a_page(body) and self.request.head.headers.get("accept", "") == "application/json":
            call.said = Said.MISSING
        else:
            call.said = envelope.said_of_read(value)

    def _of_write(self, body: str, value: Any, is_whole: bool, is_json: bool) -> Said:
        head = self.request.head
        echo = Echo(head.target.partition("?")[0], self._asked)
        if not is_whole and is_json:
            value = peek(body.encode(errors="replace"))
        said = formats.said_of_write(body, echo) if value is NOT_JSON else envelope.said_of_write(value, echo)
        if said is not Said.NOTHING:
            # Of a batch that was cut, the items that we did not see may have been done.
            return Said.MISSING if not is_whole and body.lstrip().startswith(("[", "--")) else said
        if self.status == 207:
            return Said.PARTLY if value is NOT_JSON else said
        if (
            (self._is_a_page(body) and head.media_type.endswith("json"))
            or (self.status == 303 and _TURNED_BACK.search(self.headers.get("location", "")))
            # PostgREST lists the rows that it changed.
            or (head.method == "PATCH" and value == [])
            or (_MAY_REHEARSE.search(head.query.encode() + self.request.body) and echo.is_rehearsal)
        ):
            return Said.MISSING
        kind = media_type(self.headers)
        may_refuse = is_json or "json" in kind or kind.endswith(("/xml", "soap+xml", "multipart/mixed"))
        # Not even `"success": true` settles it, since `"sent": false` may have come next.
        return Said.MISSING if may_refuse and not is_whole and self.status in (200, 202) else said

    def _is_a_page(self, body: str) -> bool:
        """A page where JSON was asked for is a login screen or a firewall's, and not the service's answer."""
        is_html = media_type(self.headers) == "text/html" and body[:200].lstrip().startswith("<")
        return is_html and self.status == 200

    def _looks_cut(self, body: str) -> bool:
        """Where only the connection's close ends a body, a cut shows only in the JSON."""
        if self.headers.keys() & {"content-length", "transfer-encoding"}:
            return False
        is_due = (
            body.startswith(("{", "[")) if body else self.headers.get("connection", "").lower() == "close"
        )
        return (
            is_due and media_type(self.headers).endswith(("/json", "+json")) and parse_json(body) is NOT_JSON
        )

    def _asked(self) -> object:
        request = self.request
        return [request.fields, *request.json] if isinstance(request.json, list) else request.fields

    def identity(self, call: Call) -> tuple[Any, list[Any]]:
        request = self.request
        call.arguments = request.fields
        content, keys = super().identity(call)
        if isinstance(request.json, dict) or (request.is_whole and request.head.media_type in _FORMS):
            return content, keys
        rest = request.json if request.json is not NOT_JSON else sha256(request.body).hexdigest()
        return [content, rest, None if request.is_whole else request.head.headers.get("content-length")], keys

    def answer(self, trouble: Trouble) -> Response | None:
        if trouble.status < 400 or self.request.head.headers.keys().isdisjoint(_NESTED_ERRORS):
            return None
        error = {"type": "api_error", "code": trouble.code, "message": trouble.message}
        return json_response(trouble.status, {"error": error})
