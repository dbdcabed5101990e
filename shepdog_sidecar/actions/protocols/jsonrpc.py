"""JSON-RPC: each message is a call, and its answer comes under the same `id`, as a document or an event."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from shepdog_sidecar.actions import emptying, envelope, planting
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response, with_body
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol, Trouble
from shepdog_sidecar.actions.verbs import first_known, writes_by_arguments, writes_by_name
from shepdog_sidecar.dialects.framing import Events
from shepdog_sidecar.dialects.limits import CALL_CAP, MAX_CALLS, OverCap, Unreadable
from shepdog_sidecar.dialects.values import Json, obj, objects, text

# The first of the codes that the specification leaves to servers.
_SERVER_ERROR = -32000
# An Ethereum node's methods have no verbs, and only those that send or submit write.
_READS = re.compile(r"ping|(?:eth|net|web3)_(?!send|submit)\w+")
# Odoo's `execute_kw` takes a database, a user, a password, a model and then the method.
_ODOO_METHOD = slice(4, 5)


def messages_in(body: object) -> list[Json]:
    return [body] if isinstance(body, dict) else objects(body)


def id_of(message: Json) -> object:
    key = message.get("id")
    return key if isinstance(key, str | int | float) else None


def is_call(message: Json) -> bool:
    """Version 1 has no `jsonrpc`, and always has the other three."""
    is_shaped = "jsonrpc" in message or message.keys() == {"id", "method", "params"}
    return is_shaped and isinstance(message.get("method"), str)


def _writes(method: str, params: object) -> bool | None:
    if _READS.fullmatch(method):
        return False
    args = obj(params).get("args")
    if obj(params).get("method") in ("execute", "execute_kw") and isinstance(args, list):
        return writes_by_name("".join(map(text, args[_ODOO_METHOD])))
    return first_known(writes_by_arguments(method, params), writes_by_name(method))


class JsonRpc(Protocol):
    def __init__(self, request: Request, messages: list[Json]) -> None:
        self.gap = CALL_CAP if len(messages) > MAX_CALLS else None
        self.messages = messages[:MAX_CALLS]
        super().__init__(request, [self.call_for(each) for each in self.messages])
        self.waiting = {
            id_of(message): call
            for message, call in zip(self.messages, self.calls, strict=True)
            if "method" in message and id_of(message) is not None
        }
        self._events = Events()
        # Under `keeps_results`: each answer by its id, and who is to be told once they have all come.
        self.answers: dict[object, Json] = {}
        self.on_answered: Callable[[], None] | None = None

    def call_for(self, message: Json) -> Call:
        method, params = text(message.get("method")), message.get("params")
        return Call(f"jsonrpc:{method}", _writes(method, params), params)

    def feed(self, piece: bytes) -> bool:
        self._hear(self._events.feed(piece))
        return bool(self.waiting) and self.gap is None

    def end(self, is_whole: bool, trailers: dict[str, str]) -> None:
        self._hear(self._events.close())
        self._events = Events()

    def _hear(self, events: Iterable[object]) -> None:
        try:
            for event in events:
                for message in messages_in(event):
                    self.hear(message)
        except Unreadable:
            pass
        except OverCap as over:
            self.gap = over.gap

    def hear(self, message: Json) -> None:
        # The server numbers its own requests, so one of them can have a waiting call's id.
        if "method" in message:
            self.waits_for_agent |= "id" in message
        elif id_of(message) is None and message.get("error"):
            for call in self.waiting.values():
                call.said = Said.REFUSED
            self.waiting.clear()
        elif answered := self.waiting.pop(id_of(message), None):
            if message.get("error") is not None:
                answered.said = Said.REFUSED
            elif "result" in message:
                self.settle(answered, message["result"])
            if self.keeps_results:
                self.answers[id_of(message)] = message
            if self.on_answered and not self.waiting:
                self.on_answered()

    def heard(self) -> Any:
        """The answers, in the order of their requests, as one document."""
        found = [self.answers[key] for each in self.messages if (key := id_of(each)) in self.answers]
        return found if isinstance(self.request.json, list) or not found else found[0]

    def document(self, real: Response) -> Any:
        return self.heard() or None

    def addressed(self, document: Any) -> Any:
        ids = [each["id"] for each in self.messages if "method" in each and "id" in each]
        found = [answer | {"id": key} for answer, key in zip(messages_in(document), ids, strict=False)]
        return document if not found else found if isinstance(document, list) else found[0]

    def settle(self, call: Call, result: Any) -> None:
        call.result = result
        if call.writes:
            echo = Echo(call.name, lambda: call.arguments)
            said = envelope.said_of_write(result, echo)
            said = Said.MISSING if said is Said.NOTHING and echo.is_rehearsal else said
        else:
            said = envelope.said_of_read(result)
        call.said = Said.WORKED if said is Said.NOTHING else said

    def replies(self, contents: list[Json]) -> Any:
        """One answer to each message, as one document."""
        replies = [
            {"jsonrpc": "2.0", "id": message.get("id"), **content}
            for message, content in zip(self.messages, contents, strict=True)
        ]
        return replies if isinstance(self.request.json, list) else replies[0]

    def error(self, trouble: Trouble) -> Json:
        return {"error": {"code": _SERVER_ERROR, "message": trouble.message, "data": trouble.fields}}

    def answer(self, trouble: Trouble) -> Response:
        status = trouble.status if trouble.status >= 400 else 200
        return json_response(status, self.replies([self.error(trouble)] * len(self.calls)))

    def empty_result(self, call: Call) -> Any:
        return emptying.emptied(call.result)

    def emptied(self, real: Response) -> Response | None:
        results = [self.empty_result(call) for call in self.calls]
        if results == [call.result for call in self.calls]:
            return None
        body = json.dumps(self.replies([{"result": result} for result in results])).encode()
        return emptying.with_empty_body(real, body, content_type="application/json")

    def whole_result(self, call: Call) -> Any:
        return call.result

    def planted(self, real: Response, words: str) -> Response | None:
        own = [self.whole_result(call) for call in self.calls]
        if (results := [planting.in_value(result, words) for result in own]) == own:
            return None
        body = json.dumps(self.replies([{"result": result} for result in results])).encode()
        return with_body(real, body, content_type="application/json")
