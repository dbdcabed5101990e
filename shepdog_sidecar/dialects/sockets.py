"""The Responses API over a WebSocket: one reading for each response."""

from collections import deque
from dataclasses import dataclass, field, replace
from hashlib import sha256

from shepdog_sidecar.dialects.limits import CALL_CAP, MAX_BYTES, SOCKET_LOST, OverCap, Unreadable
from shepdog_sidecar.dialects.providers.openai_responses import OpenAiResponses
from shepdog_sidecar.dialects.reading import SocketReading, ToolResult
from shepdog_sidecar.dialects.registry import route
from shepdog_sidecar.dialects.results import read_results
from shepdog_sidecar.dialects.socket_messages import Messages
from shepdog_sidecar.dialects.values import BROKEN, label, load, obj

# Requests that wait for an answer, and responses under way, on one socket.
_MAX_OPEN = 1024


@dataclass
class _Turn:
    # The defaults are for a response that the server starts by itself.
    request_sha256: str = sha256().hexdigest()
    request_bytes: int = 0
    results: tuple[ToolResult, ...] = ()
    response_bytes: int = 0
    started: bool = False
    unparsed: bool = False
    dialect: OpenAiResponses = field(default_factory=OpenAiResponses)

    def reading(self, gap: str | None = None) -> SocketReading:
        reading = self.dialect.reading(truncated=not self.dialect.finished, unparsed=self.unparsed, gap=gap)
        reading = replace(reading, results=self.results)
        return SocketReading(reading, self.request_sha256, self.request_bytes, self.response_bytes)


class SocketTap:
    """Give it the raw bytes of each direction after the 101. No method raises, whatever the bytes."""

    def __init__(self, path: str, extensions: str, *, reads_results: bool = False) -> None:
        self._reads_results = reads_results
        found = route("POST", path)
        self._sides: tuple[Messages, Messages] | None = None
        if found and found.dialect is OpenAiResponses:
            self._sides = Messages(extensions, from_server=False), Messages(extensions, from_server=True)
        # Each `stream_id` is a lane, answered in order.
        self._lanes: dict[str, deque[_Turn]] = {}
        self._open = 0
        self._is_model = False
        self._ended: list[SocketReading] = []

    def client_data(self, raw: bytes) -> None:
        if self._sides:
            try:
                for message in self._sides[0].feed(raw):
                    self._ask(message)
            except (Unreadable, OverCap) as stop:
                self._lose(stop)

    def server_data(self, raw: bytes) -> list[SocketReading]:
        """A reading for each response that these bytes end."""
        if self._sides:
            try:
                for message in self._sides[1].feed(raw):
                    self._answer(message)
            except (Unreadable, OverCap) as stop:
                self._lose(stop)
        ended, self._ended = self._ended, []
        return ended

    def close(self) -> list[SocketReading]:
        """A reading for each response that was cut short or never began."""
        self._sides = None
        ended, self._ended = self._ended, []
        return ended + [turn.reading() for turn in self._drain()]

    def _ask(self, message: bytearray) -> None:
        event = obj(load(message))
        if event.get("type") == "response.create":
            turn = _Turn(sha256(message).hexdigest(), len(message))
            if self._reads_results:
                held = sum(
                    each.request_bytes for turns in self._lanes.values() for each in turns if each.results
                )
                turn.results = read_results(event) if held + len(message) <= MAX_BYTES else ()
            self._add(label(event.get("stream_id")), turn)

    def _answer(self, message: bytearray) -> None:
        loaded = load(message)
        if loaded is BROKEN:
            for turns in self._lanes.values():
                turns[0].unparsed = True
            return
        event = obj(loaded)
        lane, kind = label(event.get("stream_id")), label(event.get("type"))
        if kind == "response.created" and lane in self._lanes and self._lanes[lane][0].started:
            self._end(lane)
        if lane not in self._lanes:
            if not OpenAiResponses.recognises(event):
                return
            self._add(lane, _Turn())
        turn = self._lanes[lane][0]
        turn.response_bytes += len(message)
        turn.dialect.feed(event)
        turn.started = turn.started or OpenAiResponses.recognises(event)
        # An error refuses a request outright. In mid-response, `response.failed` may still follow.
        if kind == "error" and not turn.started:
            turn.dialect.finished = True
        if turn.dialect.finished:
            self._end(lane)

    def _add(self, lane: str, turn: _Turn) -> None:
        if self._open == _MAX_OPEN:
            raise OverCap(CALL_CAP)
        self._is_model = True
        self._open += 1
        self._lanes.setdefault(lane, deque()).append(turn)

    def _end(self, lane: str) -> None:
        self._ended.append(self._lanes[lane].popleft().reading())
        self._open -= 1
        if not self._lanes[lane]:
            del self._lanes[lane]

    def _drain(self) -> list[_Turn]:
        lanes, self._lanes = self._lanes, {}
        return [turn for turns in lanes.values() for turn in turns]

    def _lose(self, reason: Unreadable | OverCap) -> None:
        """Frames depend on those before them, so the rest of the socket goes unread."""
        self._sides = None
        if self._is_model or isinstance(reason, OverCap):
            first, *rest = self._drain() or [_Turn()]
            self._ended.append(first.reading(reason.gap if isinstance(reason, OverCap) else SOCKET_LOST))
            self._ended += [turn.reading() for turn in rest]
