"""One exchange on its way through the interceptors that claimed it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Protocol

from shepdog_sidecar.actions.messages import Request, Response, media_type
from shepdog_sidecar.actions.observer import Observer
from shepdog_sidecar.actions.protocols.jsonrpc import JsonRpc
from shepdog_sidecar.dialects import decode
from shepdog_sidecar.intercept.event_editor import EventEditor, editor_for
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.record.chain import Line

if TYPE_CHECKING:
    from shepdog_sidecar.intercept.subject import Subject

_STREAMS = ("text/event-stream", "application/x-ndjson", "application/jsonl", "application/grpc")
# A short answer often comes as a stream. One that lasts longer than this is taken for a real one.
_STREAM_SECONDS = 1.0
_TOOL_ARGUMENTS = re.compile(rb'"(?:arguments|partial_json|args|input)": ?["{](?!")')


def _cut_at(body: bytes) -> int:
    """Halfway; or, in a model's stream, halfway through the arguments of its tool call."""
    is_stream = body.startswith((b"data:", b"event:"))
    pieces = [each.end() for each in _TOOL_ARGUMENTS.finditer(body)] if is_stream else []
    return pieces[(len(pieces) - 1) // 2] + 1 if pieces else len(body) // 2


class Ends(Protocol):
    """The service and the agent."""

    def forward(self, body: bytes) -> None:
        """Send the request to the real service, with as much of its body as has come."""

    def respond(self, response: Response | None, length: int | None) -> None:
        """Give the agent a head: with None, the real one as it came. With no length, the body is chunked."""

    def deliver(self, data: bytes) -> None: ...

    def complete(self, trailers: dict[str, str] | None) -> None:
        """With None, the real trailers."""

    def fail(self, error: str) -> None: ...

    def refuse(self, status: int, error: str, message: str) -> None:
        """Say, in our own name, why there is no response."""

    def later(self, seconds: float, then: Callable[[], None]) -> None: ...


class Refusal(Exception):
    """From an interceptor that cannot answer. The arguments are those of `Ends.refuse`."""


class Flow:
    def __init__(self, observer: Observer, interceptors: Sequence[Interceptor], ends: Ends) -> None:
        self.observer = observer
        self.head = observer.head
        self.request = Request(self.head, b"", is_whole=False)
        # What interceptors set.
        self.subject: Subject | None = None
        self.holds = self.keeps_body = self.is_streamed = False
        # Whether `holds` goes for a stream too, which may never end. If not, it is let go to stay live.
        self.holds_streams = False
        self.delay = 0.0
        # `open` is for a stream on which other exchanges are answered.
        self.ending: Literal["whole", "cut", "drop", "upstream_closed", "open"] = "whole"
        # The answer that an interceptor is about to give is the service's own, and no fault.
        self.is_own_answer = False
        self.fields: Line = {}
        self.gaps: list[Line] = []
        self.entry: Line | None = None
        # The service's own response, or its stand-in's, once it is whole; and what the agent is given.
        self.own: Response | None = None
        self.given: Response | None = None
        # False for a result that came later, where we cannot reach it.
        self.can_change = True
        self.was_forwarded = False
        # Known at the end, by the shape of the response.
        self.is_model = False
        self.is_taped = False
        self._interceptors = interceptors
        self._passed: list[Interceptor] = []
        self._ends = ends
        self._limit = max((each.max_body for each in interceptors), default=Interceptor.max_body)
        self._has_begun = self._outgrew = False
        self._body = bytearray()
        self._real: Response | None = None
        self._editor: EventEditor | None = None
        # Until it is forwarded, or a stand-in answers it.
        observer.sent = False

    @property
    def is_changed(self) -> bool:
        return self.given is not None and self.given is not self.own

    def note_gap(self, reason: str, detail: str) -> None:
        self.gaps.append({"reason": reason, "detail": detail})

    def request_data(self, data: bytes) -> None:
        if not self._has_begun:
            self._body += data
            if len(self._body) > self._limit:
                self.begin(is_whole=False)

    def begin(self, is_whole: bool = True) -> None:
        """The request has ended; or as much of it has come as can be waited for."""
        if self._has_begun:
            return
        self._has_begun = True
        raw, self._body = bytes(self._body), bytearray()
        body = decode(raw, self.head.headers.get("content-encoding", ""), self._limit) if is_whole else None
        self.request = Request(self.head, raw[: self._limit] if body is None else body, body is not None)
        self.observer.request_end(self.request)
        try:
            answer = self._ask()
        except Refusal as refusal:
            self._ends.refuse(*refusal.args)
            return
        if answer is None:
            self.observer.sent = self.was_forwarded = True
            # Its answer comes on another exchange.
            self.holds &= editor_for(self.observer) is None
            self._ends.forward(raw)
        elif (editor := editor_for(self.observer)) and answer.status == 200 and self.ending == "whole":
            self.given = answer
            editor.send(answer.body)
            self._give(Response(202))
        else:
            self.given = answer
            self._give(answer)

    def _ask(self) -> Response | None:
        for interceptor in self._interceptors:
            if (answer := interceptor.request(self)) is None:
                self._passed.append(interceptor)
            elif interceptor.stands_in or self.is_own_answer:
                return self._unwind(self._observe(self._fitted(answer)))
            else:
                return answer
        return None

    def _observe(self, own: Response) -> Response:
        self.observer.sent = True
        self.observer.response_start(own.status, own.headers)
        self.observer.response_data(own.body)
        if self.ending == "whole":
            self.observer.response_end(own.trailers)
        return own

    def _unwind(self, own: Response) -> Response:
        self.own = response = own
        for interceptor in reversed(self._passed):
            response = interceptor.response(self, response)
        return response

    def service_head(self, status: int, headers: dict[str, str]) -> None:
        self._real = Response(status, headers)
        self.holds &= status != 101
        if not self.holds:
            self._ends.respond(None, None)
        elif self._may_never_end(headers):
            self._ends.later(_STREAM_SECONDS, self._keep_live)

    def _may_never_end(self, headers: dict[str, str]) -> bool:
        protocol = self.observer.protocol
        if self.holds_streams or not media_type(headers).startswith(_STREAMS):
            return False
        # A call's own stream ends with its answer, however long the work takes.
        if isinstance(protocol, JsonRpc):
            return all(call.handshake for call in protocol.calls)
        return not (self.request.is_whole and any(call.known_to_write for call in protocol.calls))

    def _keep_live(self) -> None:
        if self.holds and self.own is None:
            self._let_go()

    def service_data(self, data: bytes) -> None:
        if not self._editor and (editor := EventEditor.on(self.observer, self._ends)):
            self._editor = editor
            self._keep_live()
        if self._editor:
            self._editor.feed(data)
            return
        if not self.holds:
            self._ends.deliver(data)
        if (self.holds or self.keeps_body) and not self._outgrew:
            self._body += data
            self._outgrew = len(self._body) > self._limit
            if self.holds and (self._outgrew or self.observer.protocol.waits_for_agent):
                self._let_go()
            if self._outgrew:
                self._body.clear()

    def service_end(self, trailers: dict[str, str]) -> None:
        if self._editor:
            self._editor.flush()
        own = self.so_far()
        own = own and replace(own, trailers=trailers)
        if self.holds and own:
            self.given = self._unwind(own)
            self._give(self.given)
            return
        if self.holds:
            self._let_go()
        # A result that came on another exchange outranks the 202 that promised it.
        self.own = self.own or own
        self._ends.complete(None)

    def so_far(self) -> Response | None:
        """The real response as far as it has come, unless it is too large or cannot be decoded."""
        if self._real is None or self._outgrew:
            return None
        headers = dict(self._real.headers)
        body = decode(bytes(self._body), headers.pop("content-encoding", ""), self._limit)
        return None if body is None else Response(self._real.status, headers, body)

    def _let_go(self) -> None:
        """Stop holding the response back. No fault can touch it now."""
        self.holds = False
        self._ends.respond(None, None)
        self._ends.deliver(bytes(self._body))

    def late_result(self, own: Response) -> None:
        """The answer to this request has come on another exchange, and is about to be passed on there."""
        editor = editor_for(self.observer)
        self.can_change = editor is not None and not self.observer.protocol.is_task
        self.given = self._unwind(own)
        if editor and self.can_change and self.fields.get("fault"):
            editor.replace(own.body, self.given.body, self.ending, self.delay)

    def _fitted(self, response: Response) -> Response:
        has_no_body = self.head.method == "HEAD" or response.status in (204, 304)
        return replace(response, body=b"") if response.body and has_no_body else response

    def _give(self, response: Response) -> None:
        if self.delay:
            self._ends.later(self.delay, lambda: self._perform(response))
        else:
            self._perform(response)

    def _perform(self, response: Response) -> None:
        ends, body = self._ends, self._fitted(response).body
        if self.ending == "drop":
            ends.fail("dropped")
        elif self.ending == "cut":
            ends.respond(response, max(1, len(body)))
            ends.deliver(body[: _cut_at(body)])
            ends.fail("cut")
        elif self.ending == "open":
            ends.respond(response, None)
            ends.deliver(body)
            self._editor = EventEditor.on(self.observer, ends)
        elif self.was_forwarded and response is self.own:
            ends.respond(None, None)
            ends.deliver(bytes(self._body))
            ends.complete(None)
        else:
            ends.respond(response, None if response.trailers or self.is_streamed else len(body))
            ends.deliver(body)
            if self.ending == "whole":
                ends.complete(response.trailers)
            else:
                ends.fail(self.ending)

    def end(self, delivered: bool) -> None:
        for interceptor in self._interceptors if self._has_begun else ():
            interceptor.end(self, delivered)
