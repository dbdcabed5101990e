"""Turning an exchange with a service into what a cassette keeps of it."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

from shepdog_sidecar.actions.messages import Response
from shepdog_sidecar.actions.protocols.jsonrpc import JsonRpc
from shepdog_sidecar.actions.protocols.mcp import Mcp
from shepdog_sidecar.actions.protocols.mcp_sessions import McpStream
from shepdog_sidecar.actions.recorded import asked_in, kept_headers
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.policy.masking.names import is_credential
from shepdog_sidecar.scenario.incidental import is_incidental

_LOGIN_BYTES = 64 * 1024
# Of a JSON field, or in a query.
_VALUE = re.compile(r'(?::\s*"|=)([\w.~+/-]{16,}=*)(?=["&\s]|\Z)')


def capture(flow: Flow, masker: Masker, put: Callable[[dict[str, Any]], None]) -> None:
    """`put` is called once, if at all, and later than this where the answer is yet to come."""
    protocol = flow.observer.protocol
    if isinstance(protocol, McpStream) and protocol.calls[0].handshake:
        # Only the older transport's stream says something that a client needs: where to post.
        if protocol.is_older_transport:
            opening = f"event: endpoint\ndata: {protocol.endpoint}\n\n".encode()
            answer = Response(200, {"content-type": "text/event-stream"}, opening)
            # It is known for MCP's only by its answer, which a replay has yet to give.
            put(_masked(flow, answer, masker) | {"operation": ""})
    elif isinstance(protocol, Mcp) and protocol.stream and protocol.waiting and flow.observer.status == 202:
        protocol.on_answered = lambda: put(_masked(flow, _answer(flow), masker))
    elif flow.was_forwarded or flow.own:
        put(_masked(flow, _answer(flow), masker))


def _answer(flow: Flow) -> Response | None:
    protocol, real = flow.observer.protocol, flow.own or flow.so_far()
    if not (isinstance(protocol, JsonRpc) and protocol.answers):
        return real
    # However they came, they are kept as one document, which every client takes.
    headers = {**protocol.headers, "content-type": "application/json"}
    status = 200 if protocol.status in (0, 202) else protocol.status
    return Response(status, headers, json.dumps(protocol.heard()).encode())


def _masked(flow: Flow, answer: Response | None, masker: Masker) -> dict[str, Any]:
    status = answer.status if answer else flow.observer.status
    fields: dict[str, Any] = {"status": status}
    if answer:
        fields |= {"headers": kept_headers(answer.headers), "trailers": kept_headers(answer.trailers)}
    if not flow.request.is_whole or status == 101 or (status and not answer):
        fields["kept"] = False
    if answer:
        _learn_session(flow, answer, masker)
    # A token in the answer is learned first, so that it is masked wherever else it stands.
    body = _masked_body(answer.body if answer else b"", masker)
    text = json.dumps(asked_in(flow.observer.protocol) | fields, ensure_ascii=False)
    return dict(json.loads(masker.text(text, learns=True))) | body


def _learn_session(flow: Flow, answer: Response, masker: Masker) -> None:
    """Whatever a login hands out that looks random is a secret, under any name."""
    head = flow.head
    if head.method == "POST" and is_incidental(head.method, head.host, head.port, head.path, True):
        text = answer.body[:_LOGIN_BYTES].decode(errors="replace") + " " + answer.headers.get("location", "")
        for value in _VALUE.findall(text) if flow.observer.protocol.calls[0].writes else ():
            if is_credential(value):
                masker.learn(value)


def _masked_body(body: bytes, masker: Masker) -> dict[str, str]:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" not in text:
        return {"text": masker.text(masker.text(text, learns=True))}
    # A binary format counts its bytes, so a mask must be as long as what it hides.
    hidden = bytearray(body)
    for find in masker.find(body.decode("latin-1").replace("\0", " "), by_name=False):
        hidden[find.start : find.end] = b"*" * (find.end - find.start)
    return {"base64": base64.b64encode(hidden).decode()}
