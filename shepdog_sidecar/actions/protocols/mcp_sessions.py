"""What MCP spreads over several exchanges: tools' hints, and results that come on a stream or from a task."""

import re
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Head, Request, media_type
from shepdog_sidecar.actions.protocols.jsonrpc import id_of, messages_in
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol
from shepdog_sidecar.dialects.framing import Events
from shepdog_sidecar.dialects.limits import MAX_CALLS, MAX_TOOL_NAME, OverCap, Unreadable
from shepdog_sidecar.dialects.values import Json, label, obj, text

# Of each kind. The oldest is forgotten, and a call that is forgotten stays UNKNOWN.
MAX_REMEMBERED = 256
_OPENING_BYTES = 4096
_ENDPOINT = re.compile(rb"(?m)^event: ?endpoint\r?\n(?:(?:id|retry):.*\n)*data: ?(\S+)\r?\n")
_HEADERS = ("mcp-session-id", "mcp-protocol-version")

_Value = TypeVar("_Value")
Listener = Callable[[Json], None]
# By a tool's name: its `readOnlyHint`, and its `idempotentHint`.
Tools = dict[str, tuple[bool | None, bool]]


class _Recent(Generic[_Value]):
    def __init__(self) -> None:
        self.items: OrderedDict[Hashable, _Value] = OrderedDict()

    def put(self, key: Hashable, value: _Value) -> _Value:
        self.items[key] = value
        self.items.move_to_end(key)
        if len(self.items) > MAX_REMEMBERED:
            self.items.popitem(last=False)
        return value


def _endpoint(head: Head) -> Hashable:
    return head.host, head.port, head.path[:512]


def _session(head: Head) -> Hashable:
    """The older transport has the session in the query; the newer one, in a header."""
    return head.host, head.port, label(head.headers.get("mcp-session-id") or head.query or head.path)


class McpSessions:
    def __init__(self) -> None:
        self._tools: _Recent[Tools] = _Recent()
        self._replies: _Recent[Listener] = _Recent()
        self._tasks: _Recent[Listener] = _Recent()
        self._streams: _Recent[McpStream] = _Recent()

    def owns(self, head: Head) -> bool:
        """Whether a GET or a DELETE opens a session's stream, or closes the session."""
        has_header = any(name in head.headers for name in _HEADERS)
        return has_header or (bool(self._tools.items) and _endpoint(head) in self._tools.items)

    def tools(self, head: Head) -> Tools:
        return self._tools.put(_endpoint(head), self._tools.items.get(_endpoint(head), {}))

    def note_tools(self, head: Head, listed: list[Json]) -> None:
        tools = self.tools(head)
        for tool in listed[: MAX_CALLS - len(tools)]:
            hints = obj(tool.get("annotations"))
            read_only = hints.get("readOnlyHint")
            known = read_only if isinstance(read_only, bool) else None
            tools[text(tool.get("name"))[:MAX_TOOL_NAME]] = known, hints.get("idempotentHint") is True

    def open_stream(self, posts_to: Head, stream: "McpStream") -> None:
        self._streams.put(_session(posts_to), stream)

    def stream_for(self, head: Head) -> "McpStream | None":
        return self._streams.items.get(_session(head))

    def expect_reply(self, head: Head, key: object, listener: Listener) -> None:
        self._replies.put((_session(head), key), listener)

    def forget_reply(self, head: Head, key: Any) -> None:
        self._replies.items.pop((_session(head), id_of({"id": key})), None)

    def hear_reply(self, head: Head, message: Json) -> None:
        if listener := self._replies.items.pop((_session(head), id_of(message)), None):
            listener(message)

    def expect_task(self, head: Head, task: str, listener: Listener) -> None:
        self._tasks.put((head.host, head.port, task), listener)

    def hear_of_task(self, head: Head, task: str, method: str, state: Json) -> None:
        """`tasks/result` gives the tool's result. Later versions put it in the answer to `tasks/get`."""
        result = state if method == "tasks/result" else state.get("result")
        if result is None and state.get("status") == "failed":
            result = {"isError": True}
        if isinstance(result, dict) and (
            listener := self._tasks.items.pop((head.host, head.port, task), None)
        ):
            listener(result)


class McpStream(Protocol):
    """A GET that may carry answers to other exchanges, or the DELETE that ends a session."""

    cancels_on_close = True

    def __init__(self, request: Request, sessions: McpSessions) -> None:
        is_known = sessions.owns(request.head)
        is_likely = is_known or request.head.path.endswith("/sse")
        call = Call("mcp:session" if is_known else "", False, handshake=is_likely, said=Said.NOTHING)
        super().__init__(request, [call])
        self._sessions = sessions
        # Whose answers come here. The older transport's first event says.
        self._posts = request.head if is_known else None
        self.is_older_transport = False
        # Where that event says to post.
        self.endpoint = ""
        self._opening = b""
        self._events = Events()

    def feed(self, piece: bytes) -> bool:
        if not self._posts and not self._open(piece):
            return len(self._opening) < _OPENING_BYTES and media_type(self.headers) == "text/event-stream"
        try:
            for event in self._events.feed(piece):
                for message in messages_in(event):
                    self._hear(message)
        except (Unreadable, OverCap):
            return False
        return True

    def _open(self, piece: bytes) -> bool:
        self._opening += piece[:_OPENING_BYTES]
        if not (found := _ENDPOINT.search(self._opening)):
            return False
        self.endpoint = found[1].decode(errors="replace")
        head, url = self.request.head, urlsplit(self.endpoint.replace("[", "%5B"))
        self._posts = Head("POST", head.scheme, head.host, head.port, f"{url.path}?{url.query}", {})
        self._sessions.open_stream(self._posts, self)
        self.calls[0].name, self.calls[0].handshake, self.is_older_transport = "mcp:session", True, True
        # The piece may begin in mid-line, which would hide its framing.
        list(self._events.feed(b":"))
        return True

    def answers(self, head: Head) -> bool:
        """Whether this request's answer is to come here."""
        return head.method == "POST" and self._sessions.stream_for(head) is self

    def _hear(self, message: Json) -> None:
        assert self._posts
        if "method" not in message:
            self._sessions.hear_reply(self._posts, message)
        elif message["method"] == "notifications/tasks":
            state = obj(message.get("params"))
            self._sessions.hear_of_task(self._posts, label(state.get("taskId")), "", state)
