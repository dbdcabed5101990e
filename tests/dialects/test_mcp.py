import pytest

from shepdog_sidecar.dialects import Tap
from tests.dialects.samples import rpc
from tests.dialects.wire import COMPRESSORS, call, cut_every, read, spell, sse

SEND = rpc("tools/call", name="send", arguments={"to": "MARKER"})
SENT = vars(call("send", {"to": "MARKER"}))


def answer(number=1, **content):
    return {"jsonrpc": "2.0", "id": number, **content}


@pytest.mark.parametrize(
    ("status", "body", "failed"),
    [
        (200, spell(answer(result={"content": [{"text": "MARKER"}]})), False),
        (200, spell(answer(result={"isError": True})), True),
        (200, spell(answer(error={"code": -32602})), True),
        (200, spell(answer(None, error={"code": -32700})), True),
        (200, b"id: 0\ndata:\n\n" + sse([rpc("elicitation/create"), answer(result={})]), False),
        (200, spell(answer(2, result={})), None),
        (200, spell(answer(result={"task": {"taskId": "t"}})), None),
        (202, b"Accepted", None),
        (401, b"", True),
    ],
)
def test_how_a_call_ended(status, body, failed):
    reading = read("/v1/messages", cut_every(body, 3), request=spell(SEND), status=status)
    assert reading.kind == "http"
    assert reading.fields() == {"mcp_methods": ["tools/call"], "mcp_calls": [SENT | {"failed": failed}]}


def test_a_batch_is_matched_by_id():
    batch = [SEND, rpc("tools/list", 2), rpc("tools/call", "1", name="other")]
    body = spell([answer("1", error={}), answer(result={})])
    reading = read("/", [body], request=spell(batch))
    assert reading.mcp_methods == ("tools/call", "tools/list", "tools/call")
    assert [(each.name, each.failed) for each in reading.mcp_calls] == [("send", False), ("other", True)]


@pytest.mark.parametrize("method", ["initialize", "tools/list", "notifications/initialized"])
def test_other_methods_are_named(method):
    assert read("/", [], request=spell(rpc(method))).fields() == {"mcp_methods": [method], "mcp_calls": []}


@pytest.mark.parametrize(
    "body", [rpc("eth_sendTransaction"), rpc("tasks/send"), [rpc("ping"), rpc("pay")], {"method": "ping"}]
)
def test_other_rpc_is_plain_http(body):
    assert read("/mcp", [], request=spell(body)).fields() == {}


@pytest.mark.parametrize("encoding", COMPRESSORS)
@pytest.mark.parametrize("first", ["method", "params"])
def test_a_long_compressed_call_with_no_response(encoding, first):
    arguments = {"text": "x" * 200_000}
    request = {first: None} | rpc("tools/call", name="save", arguments=arguments)
    tap = Tap("POST", "/", "application/json", encoding)
    for piece in cut_every(COMPRESSORS[encoding](spell(request)), 7):
        tap.request_data(piece)
    assert tap.close(False).fields()["mcp_calls"] == [vars(call("save", arguments)) | {"failed": None}]
