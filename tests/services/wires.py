"""One refund in each protocol, as bytes: what is asked, and the answers for "done" and "refused"."""

import json
from dataclasses import dataclass, field

JSON = "application/json"
EVENTS = "text/event-stream"


@dataclass
class Wire:
    path: str
    asks: bytes
    # Each is a status and a body.
    done: tuple
    refused: tuple
    headers: dict = field(default_factory=lambda: {"content-type": JSON})
    gives: str = JSON
    # Whether a server may send its 200 before it has done the work.
    heads_first: bool = True


def spell(value):
    return json.dumps(value).encode()


def ok(value):
    return 200, value if isinstance(value, bytes) else spell(value)


def rpc(**fields):
    return spell({"jsonrpc": "2.0", "id": 7, **fields})


def event(message):
    return b"event: message\r\ndata: %s\r\n\r\n" % message


def tool_result(failed):
    return {"content": [{"type": "text", "text": "closed" if failed else "re_1"}], "isError": failed}


ORDER = {"order": "A1"}
CALL = rpc(method="tools/call", params={"name": "refund", "arguments": ORDER})
PROGRESS = event(spell({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 1}}))
TOOL_EVENTS = [ok(PROGRESS + event(rpc(result=tool_result(failed)))) for failed in (False, True)]
TASK = ok(rpc(result={"task": {"taskId": "TASK", "status": "working"}}))
POLL = rpc(id=8, method="tasks/result", params={"taskId": "TASK"})
FORM = {"content-type": "application/x-www-form-urlencoded"}
AWS_JSON = "application/x-amz-json-1.0"
MUTATION = 'mutation { refundCreate(order: "A1") { refund { id } userErrors { message } } }'

WIRES = {
    "created": Wire("/refunds", spell(ORDER), (201, b'{"id": 1}'), (422, b"{}"), heads_first=False),
    "envelope": Wire(
        "/refunds",
        spell(ORDER),
        ok({"success": True, "id": 1, "sent": True}),
        ok({"success": True, "id": 1, "sent": False}),
    ),
    "slack": Wire(
        "/api/chat.postMessage",
        b"channel=C1&text=A1",
        ok({"ok": True, "ts": "1.2"}),
        ok({"ok": False, "error": "is_archived"}),
        FORM,
    ),
    "graphql": Wire(
        "/graphql",
        spell({"query": MUTATION}),
        ok({"data": {"refundCreate": {"refund": {"id": "1"}, "userErrors": []}}}),
        ok({"data": {"refundCreate": {"refund": None, "userErrors": [{"message": "closed"}]}}}),
    ),
    "jsonrpc": Wire(
        "/rpc",
        rpc(method="refund", params=ORDER),
        ok(rpc(result={"id": 1})),
        ok(rpc(error={"code": -32000, "message": "closed"})),
    ),
    "mcp-json": Wire("/mcp", CALL, *(ok(rpc(result=tool_result(failed))) for failed in (False, True))),
    "mcp-stream": Wire("/mcp", CALL, *TOOL_EVENTS, gives=EVENTS),
    "mcp-sse": Wire("/messages?session=1", CALL, *TOOL_EVENTS, gives=EVENTS),
    "mcp-task": Wire("/mcp", CALL, *(ok(rpc(id=8, result=tool_result(failed))) for failed in (False, True))),
    "grpc": Wire(
        ".Shop/Refund",
        b"\0\0\0\0\x02A1",
        ok(b"\0\0\0\0\x04re_1"),
        ok(b""),
        {"content-type": "application/grpc", "te": "trailers"},
        "application/grpc",
    ),
    "aws-json": Wire(
        "/",
        spell({"TableName": "orders"}),
        ok({"Attributes": {"error": {"S": "the user's own data"}}}),
        (400, spell({"__type": "ConditionalCheckFailedException"})),
        {"content-type": AWS_JSON, "x-amz-target": "DynamoDB_20120810.UpdateItem"},
        AWS_JSON,
        heads_first=False,
    ),
    "aws-query": Wire(
        "/",
        b"Action=PublishBatch&Version=2010-03-31",
        ok(b"<R><Successful><member><MessageId>1</MessageId></member></Successful><Failed/></R>"),
        ok(b"<R><Successful/><Failed><member><Code>InvalidParameter</Code></member></Failed></R>"),
        FORM,
        "text/xml",
    ),
}
