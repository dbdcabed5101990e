"""Watching the service's side of one exchange: which protocol it is, and what came of each call."""

import re
from functools import cached_property

from shepdog_sidecar.actions.effect import Effect, Said, effect_of
from shepdog_sidecar.actions.messages import Head, Request
from shepdog_sidecar.actions.protocols import jsonrpc, mcp
from shepdog_sidecar.actions.protocols.aws import Aws
from shepdog_sidecar.actions.protocols.graphql import GraphQl, Persisted
from shepdog_sidecar.actions.protocols.grpc import Grpc
from shepdog_sidecar.actions.protocols.mcp_sessions import McpSessions, McpStream
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol
from shepdog_sidecar.actions.protocols.rest import Rest
from shepdog_sidecar.actions.protocols.slack import Slack
from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.limits import DECODED_CAP, MAX_BYTES, OverCap, Unreadable
from shepdog_sidecar.dialects.values import load, peek
from shepdog_sidecar.record.chain import Line

# A longer request is kept only if its start shows it to be JSON-RPC or GraphQL.
KEPT_REQUEST_BYTES = 256 * 1024
_RPC_KEYS = re.compile(rb'"(?:jsonrpc|params)"\s*:|"tools/call"')
_ENVELOPES = (
    {"jsonrpc", "id", "method", "params", "result", "error"},
    {"query", "operationName", "variables", "extensions"},
)


class Memory:
    """What one exchange must know of earlier ones."""

    def __init__(self) -> None:
        self.mcp = McpSessions()
        self.graphql = Persisted()


class Observer:
    """Give it the bodies as they pass, still encoded. No method raises, whatever the bytes."""

    def __init__(self, head: Head, memory: Memory) -> None:
        self.head = head
        self.sent = True
        # The service's own, whatever the agent was told.
        self.status: int | None = None
        self._memory = memory
        self._request = bytearray()
        self._room = KEPT_REQUEST_BYTES
        self._is_kept = True
        self._request_ended = self._ended = self._is_reading = False
        self._gap: str | None = None
        self._decoder: Decoder | None = None
        self._ending: tuple[bool, dict[str, str]] = (False, {})

    def request_data(self, chunk: bytes) -> None:
        if not self._is_kept:
            return
        self._decoder = self._decoder or Decoder(self.head.headers.get("content-encoding", ""))
        try:
            for piece in self._decoder.pieces(chunk):
                self._request += piece
                if len(self._request) > self._room:
                    self._outgrow()
        except Unreadable:
            self._is_kept = False
        except OverCap as over:
            self._is_kept = False
            self._gap = over.gap if self._room == MAX_BYTES else None
            del self._request[KEPT_REQUEST_BYTES:]

    def _outgrow(self) -> None:
        start = jsonrpc.messages_in(peek(self._request[:KEPT_REQUEST_BYTES]))[:1]
        if self._room == MAX_BYTES or not any(
            start and start[0] and start[0].keys() <= k for k in _ENVELOPES
        ):
            raise OverCap(DECODED_CAP)
        self._room = MAX_BYTES

    def request_end(self, whole: Request | None = None) -> None:
        """`whole` is from a caller that has kept the request itself, as far as it has come."""
        self._request_ended = whole is None or whole.is_whole
        if whole:
            self.request, self._is_kept, self._request = whole, False, bytearray()
        # An MCP call must be expected before it is sent, since its answer may come on another connection.
        self.protocol  # noqa: B018

    @cached_property
    def request(self) -> Request:
        request = Request(self.head, bytes(self._request), self._is_kept and self._request_ended)
        self._is_kept, self._request = False, bytearray()
        return request

    @cached_property
    def protocol(self) -> Protocol:
        request, head = self.request, self.head
        if head.media_type.startswith("application/grpc"):
            return Grpc(request)
        if head.method in ("GET", "DELETE") and (
            self._memory.mcp.owns(head)
            or (head.method == "GET" and head.headers.get("accept", "").endswith("text/event-stream"))
        ):
            return McpStream(request, self._memory.mcp)
        return (
            self._rpc(request)
            or GraphQl.recognise(request, self._memory.graphql)
            or Aws.recognise(request)
            or Slack.recognise(request)
            or Rest(request)
        )

    def _rpc(self, request: Request) -> Protocol | None:
        if self.head.method != "POST" or not _RPC_KEYS.search(request.body):
            return None
        body = request.body.lstrip(b"\xef\xbb\xbf")
        try:
            value = load(body) if request.is_whole else peek(body)
        except OverCap as over:
            value, self._gap, request.is_whole = peek(body), over.gap, False
        if not (messages := jsonrpc.messages_in(value)):
            return None
        if mcp.is_mcp(messages):
            return mcp.Mcp(request, messages, self._memory.mcp)
        return jsonrpc.JsonRpc(request, messages) if all(map(jsonrpc.is_call, messages)) else None

    def response_start(self, status: int, headers: dict[str, str]) -> None:
        self.status, self._is_reading = status, True
        self._decoder = Decoder(headers.get("content-encoding", ""))
        self.protocol.begin(status, headers)

    def response_data(self, chunk: bytes) -> None:
        if not (self._is_reading and self._decoder):
            return
        try:
            self._is_reading = all(map(self.protocol.feed, self._decoder.pieces(chunk)))
        except (Unreadable, OverCap):
            self._is_reading = False

    def response_end(self, trailers: dict[str, str]) -> None:
        self._ending = (self._is_reading, trailers)

    @property
    def calls(self) -> list[Call]:
        """With all that the response said of them. Nothing asks this of a model's, which stays unparsed."""
        if self.status is not None and not self._ended:
            self._ended = True
            self.protocol.end(*self._ending)
        return self.protocol.calls

    @property
    def gap(self) -> str | None:
        return (self._gap if isinstance(self.protocol, jsonrpc.JsonRpc) else None) or self.protocol.gap

    @property
    def is_worth_waiting_for(self) -> bool:
        """Whether, with the agent gone, the rest of the response would say what a write did."""
        protocol = self.protocol
        if (
            not (self._request_ended and self.sent)
            or protocol.cancels_on_close
            or "event-stream" in protocol.headers.get("content-type", "")
        ):
            return False
        is_open = self.status is None or (self.status < 300 and self._is_reading)
        return is_open and any(call.writes for call in protocol.calls)

    def effect(self, call: Call) -> Effect:
        return effect_of(sent=self.sent, writes=call.writes, status=self.status, said=call.said)

    def fields(self) -> Line:
        """What goes on the exchange's line."""
        calls = [self._fields_of(call) for call in self.calls]
        fields = (calls[0] if len(calls) == 1 else _summary(calls)) | self.protocol.fields()
        return fields | {"deferred": True} if self.sent and self.protocol.is_deferred else fields

    def _fields_of(self, call: Call) -> Line:
        fields: Line = {"writes": call.writes, "effect": self.effect(call).value}
        if call.name:
            fields["operation"] = call.name
        if call.handshake:
            fields["handshake"] = True
        if call.known_to_write is None:
            fields["presumed"] = True
        if call.said is Said.PARTLY:
            fields["partial"] = True
        return fields


def _summary(calls: list[Line]) -> Line:
    effects = {call["effect"] for call in calls}
    effect = effects.pop() if len(effects) == 1 else Effect.UNKNOWN.value
    return {"writes": any(call["writes"] for call in calls), "effect": effect, "batch": calls}
