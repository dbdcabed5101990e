"""Plain HTTP: the method says if it writes, and the status if it worked, unless the JSON says otherwise."""

import re
from hashlib import sha256
from typing import Any

from shepdog_sidecar.actions import envelope
from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.effect import READ_METHODS, Said
from shepdog_sidecar.actions.messages import Request, Response, json_response, media_type
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol, Trouble
from shepdog_sidecar.actions.verbs import words, writes_by_statement
from shepdog_sidecar.dialects.values import peek

# Enough for a read's error, or for a fault that is not JSON.
_GLANCE_BYTES = 2 * 1024
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[{[]")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
# Not `read`, `view` or `check`: a POST to those marks something.
_READ_VERBS = ("get", "list", "search", "msearch", "query", "describe", "lookup", "find", "fetch", "retrieve")
_READ_PHRASES = (["batch", "get"], ["run", "query"], ["free", "busy"])
_MAY_READ = re.compile("|".join((*_READ_VERBS, "free")), re.IGNORECASE)
_XML_FAULT = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?(?:<Error>|<methodResponse>\s*+<fault>)")
# Their SDKs look for the error's fields one level down, and Stripe's crashes on any other shape.
_NESTED_ERRORS = ("stripe-version", "x-stripe-client-user-agent", "x-stainless-lang", "x-goog-api-client")


class Rest(Protocol):
    def __init__(self, request: Request, name: str = "", writes: bool | None = None) -> None:
        method = request.head.method
        call = Call(name, _writes(request) if writes is None else writes, said=Said.NOTHING)
        call.idempotent = method in ("PUT", "DELETE")
        super().__init__(request, [call])

    def begin(self, status: int, headers: dict[str, str]) -> None:
        super().begin(status, headers)
        self.calls[0].handshake |= status == 101

    def feed(self, piece: bytes) -> bool:
        wants_more = super().feed(piece)
        if len(self._body) <= _GLANCE_BYTES or self.keeps_results:
            return wants_more
        return wants_more and self.calls[0].writes and _JSON_START.match(self._body) is not None

    def read(self, body: str, is_whole: bool) -> None:
        (call,) = self.calls
        is_json = body[:64].lstrip("\ufeff \t\r\n").startswith(("{", "[", "false"))
        value = parse_json(body) if is_whole and is_json else NOT_JSON
        is_whole = is_whole and not (value is NOT_JSON and self._looks_cut(body))
        call.result = body if value is NOT_JSON else value
        if call.writes:
            call.said = self._of_write(body, value, is_whole, is_json)
        else:
            call.said = envelope.said_of_read(value)

    def _of_write(self, body: str, value: Any, is_whole: bool, is_json: bool) -> Said:
        request = self.request
        if not is_whole and is_json:
            value = peek(body.encode(errors="replace"))
        said = envelope.said_of_write(
            value, envelope.Echo(request.head.target.partition("?")[0], self._asked)
        )
        if said is not Said.NOTHING:
            return said
        if _XML_FAULT.match(body):
            return Said.REFUSED
        if self.status == 207:
            return Said.PARTLY if value is NOT_JSON else said
        # A page where JSON was asked for is a login screen or a firewall's, and not the service's answer.
        is_page = media_type(self.headers) == "text/html" and body[:200].lstrip().startswith("<")
        if is_page and self.status == 200 and request.head.media_type.endswith("json"):
            return Said.MISSING
        if self._may_rehearse() and envelope.asks_for_rehearsal(request.fields):
            return Said.MISSING
        may_refuse = is_json or "json" in media_type(self.headers)
        # Not even `"success": true` settles it, since `"sent": false` may have come next.
        return Said.MISSING if may_refuse and not is_whole and self.status in (200, 202) else said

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
        return self.request.fields

    def _may_rehearse(self) -> bool:
        start = self.request.head.query.encode() + self.request.body[:4096]
        return b"ry" in start or b"nly" in start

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


def _writes(request: Request) -> bool:
    head = request.head
    method = head.headers.get("x-http-method-override", head.method).upper()
    if method != "POST":
        return method not in READ_METHODS
    path = head.target.partition("?")[0][-200:].rstrip("/")
    if not _MAY_READ.search(path):
        return True
    # `/orders/search`, `/documents:runQuery`, `/files/list_folder`, `/shop.Orders/GetOrder`.
    *_, before, last = ["", *re.split("[/:]", path)]
    parts = words(last)
    if not (parts[:2] in _READ_PHRASES or (parts and parts[0] in _READ_VERBS)):
        return True
    # `/folder/7/list` makes a list, and `/list-items` an item.
    is_a_noun = parts[0] == "list" and (any(map(str.isdigit, before)) or parts[1:2] == ["items"])
    is_a_noun = is_a_noun and not re.fullmatch(r"v?[0-9](\.[0-9])?", before)
    return is_a_noun or "or" in parts or "and" in parts or bool(writes_by_statement(request.fields))
