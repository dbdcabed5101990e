"""MCP: JSON-RPC in which `tools/call` is the work, and most else is a handshake."""

import json
import re
from typing import Any

from shepdog_sidecar.actions import emptying
from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.echo import Echo
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, json_response
from shepdog_sidecar.actions.prose import said_in_words
from shepdog_sidecar.actions.protocols.jsonrpc import JsonRpc
from shepdog_sidecar.actions.protocols.mcp_sessions import McpSessions
from shepdog_sidecar.actions.protocols.protocol import Call, Trouble
from shepdog_sidecar.actions.verbs import first_known, writes_by_arguments, writes_by_name
from shepdog_sidecar.dialects.limits import MAX_TOOL_NAME, OverCap
from shepdog_sidecar.dialects.values import Json, digest, label, obj, objects, text
from shepdog_sidecar.record.chain import Line

_CALL = "tools/call"
_READS = ("resources/read", "prompts/get")
# Named one by one: other JSON-RPC APIs share prefixes such as `tasks/`, and their methods are writes.
_METHOD = re.compile(
    r"initialize|ping|server/discover|tools/(?:call|list)|prompts/(?:get|list)|completion/complete"
    r"|resources/(?:list|read|subscribe|unsubscribe|templates/list)|logging/setLevel|subscriptions/listen"
    r"|tasks/(?:get|list|result|cancel|update)|notifications/(?:initialized|cancelled|progress|message|\w+/\w+)"
)


def is_mcp(messages: list[Json]) -> bool:
    return any(each.get("method") == _CALL for each in messages) or all(map(_is_mcp, messages))


def _is_mcp(message: Json) -> bool:
    if message.get("jsonrpc") != "2.0":
        return False
    if "method" in message:
        return _METHOD.fullmatch(text(message["method"])) is not None
    return "id" in message and ("result" in message or "error" in message)


class Mcp(JsonRpc):
    cancels_on_close = True

    def __init__(self, request: Request, messages: list[Json], sessions: McpSessions) -> None:
        self._sessions = sessions
        self._tools = sessions.tools(request.head)
        super().__init__(request, messages)
        self._methods = {id(call): text(each.get("method")) for each, call in self._pairs()}
        # As the server gave them, for a trap to change.
        self._results: dict[int, Json] = {}
        # Under the older transport, the stream that the answer will come on.
        self.stream = sessions.stream_for(request.head)
        self._has_work = not all(call.handshake for call in self.calls)
        self.is_deferred = self._has_work and self.stream is not None
        # The answer may come before this exchange's own response does.
        for key in self.waiting:
            sessions.expect_reply(request.head, key, self._hear_elsewhere)

    def _pairs(self) -> "zip[tuple[Json, Call]]":
        return zip(self.messages, self.calls, strict=True)

    def call_for(self, message: Json) -> Call:
        method, params = text(message.get("method")), obj(message.get("params"))
        if method != _CALL:
            # A notification, or an answer to the server, has no answer of its own.
            said = Said.MISSING if method and "id" in message else Said.NOTHING
            asked = {name: value for name, value in params.items() if name != "_meta"}
            return Call(f"mcp:{method or 'response'}", False, asked, method not in _READS, said=said)
        name, arguments = text(params.get("name")), params.get("arguments")
        read_only, idempotent = self._tools.get(name, (None, False))
        by_hint = None if read_only is None else not read_only
        writes = first_known(writes_by_arguments(name, arguments), by_hint, writes_by_name(name))
        return Call(f"mcp:{name}", writes, {} if arguments is None else arguments, idempotent=idempotent)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        super().begin(status, headers)
        self.is_deferred = status < 300 and self._has_work and self._is_open

    def end(self, is_whole: bool, trailers: dict[str, str]) -> None:
        super().end(is_whole, trailers)
        self.is_deferred &= self._is_open
        # Nothing rests on a handshake's answer, so on the older transport it is not waited for.
        for call in self.calls if self.stream else ():
            if call.handshake and call.said is Said.MISSING:
                call.said = Said.NOTHING

    @property
    def _is_open(self) -> bool:
        """Whether a result is yet to come. One that came may still leave the outcome unknown."""
        return any(call.said is Said.MISSING and id(call) not in self._results for call in self.calls)

    def hear(self, message: Json) -> None:
        super().hear(message)
        if "method" not in message and not self.waiting:
            for each in self.messages:
                self._sessions.forget_reply(self.request.head, each.get("id"))

    def _hear_elsewhere(self, message: Json) -> None:
        self.hear(message)
        self._tell(message)

    def _tell(self, message: Json) -> None:
        if not self._is_open:
            self.is_deferred = False
            if self.on_late_result and self._has_work:
                self.on_late_result(json_response(200, message))

    def settle(self, call: Call, result: Any) -> None:
        method, fields = self._methods[id(call)], obj(result)
        kind = fields.get("resultType", "complete")
        task = label((fields if kind == "task" else obj(fields.get("task"))).get("taskId"))
        if method == "tools/list":
            self._sessions.note_tools(self.request.head, objects(fields.get("tools")))
        elif method in ("tasks/get", "tasks/result"):
            self._sessions.hear_of_task(
                self.request.head, label(call.arguments.get("taskId")), method, fields
            )
        if task and not call.handshake:
            self.is_task = True
            self._sessions.expect_task(self.request.head, task, lambda done: self._task_ended(call, done))
        elif kind != "complete":
            # The tool has not run. If the client gives what it asked for, that is another call.
            call.said = Said.REFUSED if kind == "input_required" else Said.MISSING
        elif method != _CALL:
            call.said, call.result = Said.WORKED, result
        else:
            self._results[id(call)] = fields
            super().settle(call, payload(fields))
            if fields.get("isError"):
                call.said = Said.REFUSED
            elif call.said is Said.WORKED:
                call.said = _said_in_words(call)

    def _task_ended(self, call: Call, result: Json) -> None:
        self.settle(call, result)
        self._tell({"jsonrpc": "2.0", "id": self.messages[0].get("id"), "result": result})

    def fields(self) -> Line:
        refused = self.status >= 400
        try:
            calls = [
                {
                    "name": call.name.removeprefix("mcp:")[:MAX_TOOL_NAME],
                    "args_sha256": digest(call.arguments),
                    "failed": refused or (None if call.said is Said.MISSING else call.said is Said.REFUSED),
                }
                for message, call in self._pairs()
                # Of a request that was not kept whole, the hash would be a false one.
                if message.get("method") == _CALL and self.request.is_whole
            ]
        except OverCap as over:
            calls, self.gap = [], over.gap
        methods = [method[:MAX_TOOL_NAME] for method in self._methods.values() if method]
        return {"mcp_methods": methods, "mcp_calls": calls}

    def answer(self, trouble: Trouble) -> Response:
        # A tool's error reaches the model. An HTTP error would end the session in most clients.
        said = {"isError": True, "content": [{"type": "text", "text": json.dumps(trouble.fields)}]}
        contents = [
            {"result": said | {"resultType": "complete"}} if method == _CALL else self.error(trouble)
            for method in self._methods.values()
        ]
        return json_response(200, self.replies(contents))

    def whole_result(self, call: Call) -> Any:
        return self._results.get(id(call), call.result)

    def empty_result(self, call: Call) -> Any:
        if (real := self._results.get(id(call))) is None:
            return emptying.emptied(call.result)
        structured = emptying.emptied(real.get("structuredContent"))
        empty = "" if isinstance(call.result, str) else emptying.emptied(call.result)
        if empty == call.result:
            return call.result
        words = empty if isinstance(empty, str) else json.dumps(empty)
        if isinstance(obj(structured).get("result"), str):
            structured = {"result": words}
        content = [] if empty in ("", []) else [{"type": "text", "text": words}]
        return real | {"content": content} | ({} if structured is None else {"structuredContent": structured})


def _said_in_words(call: Call) -> Said:
    first = call.result[0] if isinstance(call.result, list) and call.result else call.result
    said = said_in_words(text(first), Echo(call.name, lambda: call.arguments))
    if call.writes:
        return Said.WORKED if said is Said.NOTHING else said
    # What was read may itself be an error, such as a line of a log.
    return Said.MISSING if said is Said.REFUSED and first is call.result else Said.WORKED


def payload(result: Json) -> Any:
    """What the tool returned."""
    value = result.get("structuredContent")
    # SDKs wrap all but an object in one.
    value = value["result"] if isinstance(value, dict) and value.keys() == {"result"} else value
    if value is None:
        parts = [_parsed(part["text"]) if "text" in part else part for part in objects(result.get("content"))]
        return parts[0] if len(parts) == 1 else parts
    return _parsed(value)


def _parsed(value: Any) -> Any:
    is_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return value if not is_json or (parsed := parse_json(value)) is NOT_JSON else parsed
