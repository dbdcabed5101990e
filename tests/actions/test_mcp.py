import pytest

from shepdog_sidecar.actions.observer import Memory
from tests.actions.observing import JSON, observe, told
from tests.dialects.samples import rpc
from tests.dialects.wire import COMPRESSORS, call, cut_every, spell, sse

SEND = rpc("tools/call", name="send", arguments={"to": "MARKER"})
SENT = {"name": "send", "args_sha256": call("send", {"to": "MARKER"}).args_sha256}
EVENTS = {"content-type": "text/event-stream"}


def answer(number=1, **content):
    return {"jsonrpc": "2.0", "id": number, **content}


def saying(text):
    return answer(result={"content": [{"type": "text", "text": text}]})


@pytest.mark.parametrize(
    ("status", "body", "failed", "effect"),
    [
        (200, spell(saying("MARKER")), False, "SUCCEEDED"),
        (200, spell(saying("Error rates were sent.")), False, "SUCCEEDED"),
        (200, spell(saying("Error: no such user")), True, "FAILED"),
        (200, spell(saying('{"sent": false}')), True, "FAILED"),
        (200, spell(answer(result={"structuredContent": {"ok": False}})), True, "FAILED"),
        (200, spell(answer(result={"isError": True})), True, "FAILED"),
        (200, spell(answer(result={"resultType": "input_required"})), True, "FAILED"),
        (200, spell(answer(error={"code": -32602})), True, "FAILED"),
        (200, spell(answer(None, error={"code": -32700})), True, "FAILED"),
        (200, b"id: 0\ndata:\n\n" + sse([rpc("elicitation/create"), answer(result={})]), False, "SUCCEEDED"),
        (200, spell(answer(2, result={})), None, "UNKNOWN"),
        (200, spell(answer(result={}))[:-3], None, "UNKNOWN"),
        (200, spell(answer(result={"task": {"taskId": "t"}})), None, "UNKNOWN"),
        (202, b"Accepted", None, "UNKNOWN"),
        (401, b"", True, "FAILED"),
    ],
)
def test_how_a_call_ended(status, body, failed, effect):
    fields = observe(SEND, tuple(cut_every(body, 3)), status=status).fields()
    assert (fields["mcp_methods"], fields["mcp_calls"]) == (["tools/call"], [SENT | {"failed": failed}])
    assert (fields["operation"], fields["effect"]) == ("mcp:send", effect)
    assert "MARKER" not in str(fields)


def test_a_batch_is_matched_by_id():
    batch = [SEND, rpc("tools/list", 2), rpc("tools/call", "1", name="other")]
    assert told(batch, [answer("1", error={}), answer(result={})]) == (
        "mcp:send writes SUCCEEDED; mcp:tools/list reads UNKNOWN handshake; mcp:other writes FAILED"
    )


@pytest.mark.parametrize("method", ["initialize", "tools/list", "server/discover"])
def test_a_handshake_is_no_work(method):
    assert told(rpc(method), answer(result={})) == f"mcp:{method} reads SUCCEEDED handshake"


def test_a_sessions_end_is_no_write():
    assert (
        told(b"", b"", "DELETE /mcp", headers={"mcp-session-id": "s"})
        == "mcp:session reads SUCCEEDED handshake"
    )


@pytest.mark.parametrize(
    "body", [rpc("eth_sendTransaction"), rpc("tasks/send"), [rpc("ping"), rpc("pay")], {"method": "ping"}]
)
def test_other_rpc_is_not_mcp(body):
    assert "mcp" not in str(observe(body, b"").fields())


@pytest.mark.parametrize(
    ("name", "hints", "arguments", "does"),
    [
        ("stock", {"readOnlyHint": True}, {}, "reads"),
        ("stock", {}, {}, "writes"),
        ("get_refund", {}, {}, "reads"),
        ("refund_list", {}, {}, "reads"),
        ("get_or_create_user", {}, {}, "writes"),
        ("get_ticket", {"readOnlyHint": False}, {}, "writes"),
        ("query", {}, {"sql": "DELETE FROM orders"}, "writes"),
        ("execute_sql", {}, {"sql": "select 1"}, "reads"),
    ],
)
def test_whether_a_tool_writes(name, hints, arguments, does):
    memory = Memory()
    listed = answer(result={"tools": [{"name": name, "annotations": hints}]})
    observe(rpc("tools/list"), listed, memory=memory).fields()
    asked = rpc("tools/call", name=name, arguments=arguments)
    assert told(asked, answer(result={}), memory=memory) == f"mcp:{name} {does} SUCCEEDED"


@pytest.mark.parametrize(
    ("made", "method", "state", "effect"),
    [
        ({"task": {"taskId": "t"}}, "tasks/result", {"content": []}, "SUCCEEDED"),
        ({"task": {"taskId": "t"}}, "tasks/result", {"isError": True}, "FAILED"),
        ({"task": {"taskId": "t"}}, "tasks/get", {"status": "completed"}, "UNKNOWN"),
        ({"task": {"taskId": "u"}}, "tasks/result", {"content": []}, "UNKNOWN"),
        (
            {"resultType": "task", "taskId": "t"},
            "tasks/get",
            {"status": "completed", "result": {}},
            "SUCCEEDED",
        ),
        ({"resultType": "task", "taskId": "t"}, "tasks/get", {"status": "failed", "error": {}}, "FAILED"),
        ({"resultType": "task", "taskId": "t"}, "tasks/get", {"status": "working", "taskId": "t"}, "UNKNOWN"),
    ],
)
def test_a_tasks_result_settles_its_call(made, method, state, effect):
    memory = Memory()
    first = observe(SEND, answer(result=made), memory=memory)
    assert (first.fields()["effect"], first.fields()["deferred"]) == ("UNKNOWN", True)
    observe(rpc(method, 2, taskId="t"), answer(2, result=state), memory=memory).fields()
    assert first.fields()["effect"] == effect


@pytest.mark.parametrize(("session", "effect"), [("a", "SUCCEEDED"), ("b", "UNKNOWN")])
def test_on_the_older_transport_the_result_comes_on_its_own_sessions_stream(session, effect):
    memory, opening = Memory(), b"event: endpoint\r\ndata: /messages/?session_id=a\r\n\r\n"
    headers = {"accept": "text/event-stream"}
    stream = observe(
        b"",
        tuple(cut_every(opening, 5)),
        "GET /sse",
        headers=headers,
        gives=EVENTS,
        memory=memory,
        whole=False,
    )
    posted = observe(SEND, b"Accepted", f"POST /messages/?session_id={session}", status=202, memory=memory)
    assert posted.fields()["deferred"]
    stream.response_data(b"event: message\r\n" + sse([answer(result={})], b"\r\n\r\n"))
    assert posted.fields()["effect"] == effect


@pytest.mark.parametrize("encoding", COMPRESSORS)
@pytest.mark.parametrize("first", ["method", "params"])
def test_a_long_compressed_call_with_no_response(encoding, first):
    arguments = {"text": "x" * 600_000}
    request = {first: None} | rpc("tools/call", name="save", arguments=arguments)
    pieces = tuple(cut_every(COMPRESSORS[encoding](spell(request)), 7))
    fields = observe(pieces, b"", status=None, headers=JSON | {"content-encoding": encoding}).fields()
    digest = call("save", arguments).args_sha256
    assert fields["mcp_calls"] == [{"name": "save", "args_sha256": digest, "failed": None}]


def endless(start):
    yield start
    yield from [b"x" * (1 << 20)] * 1024


def test_past_the_cap_is_a_gap():
    asked = observe(
        endless(b'{"method": "tools/call", "params": {"name": "f", "arguments": {"a": "'), b"", status=None
    )
    assert (asked.fields()["mcp_calls"], asked.fields()["operation"], asked.gap) == (
        [],
        "mcp:f",
        "decoded_cap",
    )
    answered = observe(SEND, endless(b"data: "))
    assert (answered.fields()["effect"], answered.gap) == ("UNKNOWN", "decoded_cap")
