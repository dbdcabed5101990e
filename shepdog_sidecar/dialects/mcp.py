"""MCP over HTTP: the methods that a request names, and how each `tools/call` ended."""

import re
from collections.abc import Iterable

from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.framing import Events
from shepdog_sidecar.dialects.limits import CALL_CAP, MAX_CALLS, MAX_TOOL_NAME, OverCap, Unreadable
from shepdog_sidecar.dialects.reading import McpCall, Reading, ToolCall
from shepdog_sidecar.dialects.values import Json, digest, obj, objects, text

_CALL = "tools/call"
# Named one by one: other JSON-RPC APIs share prefixes such as `tasks/`, and their methods are writes.
_METHOD = re.compile(
    r"initialize|ping|server/discover|tools/(?:call|list)|prompts/(?:get|list)|completion/complete"
    r"|resources/(?:list|read|subscribe|unsubscribe|templates/list)|logging/setLevel|subscriptions/listen"
    r"|tasks/(?:get|list|result|cancel)|notifications/(?:initialized|cancelled|progress|message|\w+/\w+)"
)
_ENVELOPE = {"jsonrpc", "id", "method", "params", "result", "error"}


class McpExchange:
    def __init__(self, messages: list[Json], gap: str | None) -> None:
        self._gap = gap or (CALL_CAP if len(messages) > MAX_CALLS else None)
        self._methods: list[str] = []
        self._calls: list[tuple[object, ToolCall]] = []
        for message in messages[:MAX_CALLS]:
            if method := text(message.get("method")):
                self._methods.append(method[:MAX_TOOL_NAME])
            # Past a cap only the start of the request was kept, and its hash would be a false one.
            if method == _CALL and not gap:
                params = obj(message.get("params"))
                call = ToolCall(text(params.get("name"))[:MAX_TOOL_NAME], digest(params.get("arguments")))
                self._calls.append((_id(message), call))
        self._waiting = {key for key, _ in self._calls if key is not None}
        self._failed: dict[object, bool] = {}
        self._refused = False
        self._decoder = Decoder("")
        self._events = Events()

    def response_start(self, status: int, content_encoding: str) -> None:
        self._decoder = Decoder(content_encoding)
        if status >= 400:
            self._refused = True
            self._waiting.clear()

    def feed(self, chunk: bytes) -> None:
        if self._waiting:
            self._read(event for piece in self._decoder.pieces(chunk) for event in self._events.feed(piece))

    def close(self, complete: bool) -> Reading:
        if self._waiting:
            self._read(self._events.close())
        calls = tuple(
            McpCall(call.name, call.args_sha256, self._refused or self._failed.get(key))
            for key, call in self._calls
        )
        return Reading("http", mcp_methods=tuple(self._methods), mcp_calls=calls, gap=self._gap)

    def _read(self, events: Iterable[object]) -> None:
        try:
            for event in events:
                for message in _messages(event):
                    self._answer(message)
                if not self._waiting:
                    return
        except Unreadable:
            self._waiting.clear()
        except OverCap as over:
            self._waiting.clear()
            self._gap = over.gap

    def _answer(self, message: Json) -> None:
        key = _id(message)
        # The server numbers its own requests, so one of them can have a waiting call's id.
        if "method" in message:
            return
        if key is None and message.get("error"):
            self._failed |= dict.fromkeys(self._waiting, True)
            self._waiting.clear()
        elif key in self._waiting:
            self._waiting.remove(key)
            result = obj(message.get("result"))
            if message.get("error") is not None or result.get("isError"):
                self._failed[key] = True
            elif "result" in message and not _deferred(result):
                self._failed[key] = False


def opened_by(body: object, gap: str | None = None) -> McpExchange | None:
    """The exchange that a request's body opens, if it is MCP. With a `gap`, `body` is only its start."""
    messages = _messages(body)
    calls = any(message.get("method") == _CALL for message in messages)
    if gap or calls or (messages and all(map(_is_mcp, messages))):
        return McpExchange(messages, gap)
    return None


def may_open(start: object) -> bool:
    """Whether the start of a long body could be MCP. Some clients put `jsonrpc` last, after the params."""
    first = next(iter(_messages(start)), {})
    if not first.keys() <= _ENVELOPE:
        return False
    if "method" in first:
        return _METHOD.fullmatch(text(first["method"])) is not None
    return "arguments" in obj(first.get("params"))


def _messages(body: object) -> list[Json]:
    return [body] if isinstance(body, dict) else objects(body)


def _is_mcp(message: Json) -> bool:
    if message.get("jsonrpc") != "2.0":
        return False
    if "method" in message:
        return _METHOD.fullmatch(text(message["method"])) is not None
    return "id" in message and ("result" in message or "error" in message)


def _deferred(result: Json) -> bool:
    """Whether a result says only that the tool is still to run."""
    return "taskId" in obj(result.get("task")) or result.get("resultType", "complete") != "complete"


def _id(message: Json) -> object:
    key = message.get("id")
    return key if isinstance(key, str | int | float) else None
