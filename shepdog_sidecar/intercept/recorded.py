"""The interceptor that answers for real services from a recording: a cassette's, or a scenario's own."""

import json
from collections.abc import Callable
from dataclasses import replace

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.messages import Head, Response, json_response
from shepdog_sidecar.actions.protocols.jsonrpc import JsonRpc
from shepdog_sidecar.actions.protocols.mcp import Mcp
from shepdog_sidecar.actions.protocols.mcp_sessions import McpStream
from shepdog_sidecar.actions.recorded import CHANGED_WRITE, Recorded, asked_in
from shepdog_sidecar.cassette.services import Found, ServicePlayer, Unanswered
from shepdog_sidecar.intercept.flow import Flow, Refusal
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.policy.sealed import NOT_RECORDED
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.scenario.incidental import is_incidental

PlayerAt = Callable[[str, int], ServicePlayer | None]


class RecordedServices(Interceptor):
    stands_in = True

    def __init__(self, player_at: PlayerAt, claims: Callable[[Head], bool]) -> None:
        self._player_at = player_at
        self._claims = claims

    def claims(self, head: Head) -> bool:
        return self._claims(head)

    def owns(self, host: str, port: int) -> bool:
        return self._player_at(host, port) is not None

    def request(self, flow: Flow) -> Response:
        head, protocol = flow.head, flow.observer.protocol
        flow.fields["source"] = "recording"
        asked = Recorded(**asked_in(protocol))
        is_handshake = all(call.handshake for call in protocol.calls)
        is_aside = is_incidental(head.method, head.host, head.port, head.path, asked.writes)
        try:
            found = self._find(flow, asked, is_handshake or is_aside)
        except Unanswered as why:
            if usual := _usual_answer(flow) if is_handshake else Response(204) if is_aside else None:
                return usual
            # No client takes this status for "nothing found", and few try again after it.
            raise Refusal(501, NOT_RECORDED, str(why)) from None
        if found.is_changed:
            flow.fields["notice"] = CHANGED_WRITE
        response = found.exchange.response(found.text)
        if found.exchange.status is None:
            raise Refusal(502, "upstream_unreachable", "The service gave no answer when it was recorded.")
        if isinstance(protocol, McpStream) and found.text.startswith("event: endpoint\n"):
            flow.ending = "open"
        elif isinstance(protocol, JsonRpc) and (document := parse_json(found.text)) is not NOT_JSON:
            response = replace(response, body=json.dumps(protocol.addressed(document)).encode())
        return response

    def _find(self, flow: Flow, asked: Recorded, is_loose: bool) -> Found:
        protocol = flow.observer.protocol
        if not flow.request.is_whole:
            raise Unanswered("This request is too large, or too slow, to be matched with the recording.")
        if not (player := self._player_at(flow.head.host, flow.head.port)):
            raise Unanswered("The recording holds nothing of this host.")
        keys = [key for call in protocol.calls if call.writes for key in protocol.identity(call)[1] if key]
        is_idempotent = all(call.idempotent for call in protocol.calls)
        return player.play(
            asked, canonical(keys) if keys else "", is_loose=is_loose, is_idempotent=is_idempotent
        )


def _usual_answer(flow: Flow) -> Response | None:
    """What any MCP server may say to a client that keeps its session, or ends it."""
    protocol = flow.observer.protocol
    if isinstance(protocol, McpStream):
        return Response(405 if flow.head.method == "GET" else 200)
    if not isinstance(protocol, Mcp):
        return None
    if not protocol.waiting:
        return Response(202)
    is_ping = [call.name for call in protocol.calls] == ["mcp:ping"]
    return json_response(200, protocol.replies([{"result": {}}])) if is_ping else None
