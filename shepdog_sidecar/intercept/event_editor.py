"""Faults on MCP's older transport, where every answer is an event on one long GET."""

import re
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from shepdog_sidecar.actions.observer import Observer
from shepdog_sidecar.actions.protocols.jsonrpc import id_of
from shepdog_sidecar.actions.protocols.mcp import Mcp
from shepdog_sidecar.actions.protocols.mcp_sessions import McpStream
from shepdog_sidecar.actions.protocols.protocol import MAX_ANSWER_BYTES
from shepdog_sidecar.dialects.framing import ServerSentEvents
from shepdog_sidecar.dialects.values import load, obj

if TYPE_CHECKING:
    from shepdog_sidecar.intercept.flow import Ends

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n")
_EDITORS: "WeakKeyDictionary[McpStream, EventEditor]" = WeakKeyDictionary()


def editor_for(observer: Observer) -> "EventEditor | None":
    """That of the stream on which this request will be answered."""
    protocol = observer.protocol
    return _EDITORS.get(protocol.stream) if isinstance(protocol, Mcp) and protocol.stream else None


class EventEditor:
    """Passes a stream on an event at a time, so that one can be changed or added."""

    @classmethod
    def on(cls, observer: Observer, ends: "Ends") -> "EventEditor | None":
        stream = observer.protocol
        if not (isinstance(stream, McpStream) and stream.is_older_transport):
            return None
        if "content-encoding" in stream.headers or "content-length" in stream.headers:
            return None
        return _EDITORS.setdefault(stream, cls(ends))

    def __init__(self, ends: "Ends") -> None:
        self._ends = ends
        self._held = bytearray()
        self._changes: dict[object, tuple[bytes, str, float]] = {}

    def send(self, message: bytes) -> None:
        self._ends.deliver(_event(message))

    def replace(self, real: bytes, given: bytes, ending: str, delay: float) -> None:
        self._changes[id_of(obj(load(real)))] = given, ending, delay

    def feed(self, data: bytes) -> None:
        start = max(0, len(self._held) - 3)
        self._held += data
        while end := _EVENT_END.search(self._held, start):
            event, start = bytes(self._held[: end.end()]), 0
            del self._held[: end.end()]
            self._pass(event)
        if len(self._held) > MAX_ANSWER_BYTES:
            self.flush()

    def flush(self) -> None:
        self._ends.deliver(bytes(self._held))
        self._held.clear()

    def _pass(self, event: bytes) -> None:
        message = obj(next(ServerSentEvents().events(event), None)) if self._changes else {}
        if "method" in message or not message or id_of(message) not in self._changes:
            self._ends.deliver(event)
            return
        given, ending, delay = self._changes.pop(id_of(message))

        def perform() -> None:
            changed = _event(given)
            self._ends.deliver({"whole": changed, "cut": changed[: len(changed) // 2]}.get(ending, b""))
            if ending != "whole":
                self._ends.fail("dropped" if ending == "drop" else ending)

        if delay:
            self._ends.later(delay, perform)
        else:
            perform()


def _event(message: bytes) -> bytes:
    return b"event: message\n" + b"".join(b"data: %s\n" % line for line in message.splitlines()) + b"\n"
