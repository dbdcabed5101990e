"""Which operation was asked for, whether it writes, and what came of it."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.actions.messages import json_response
from shepdog_sidecar.actions.observer import Memory
from shepdog_sidecar.actions.protocols.protocol import Trouble
from tests.actions.observing import JSON, observe, told
from tests.dialects.samples import rpc
from tests.dialects.wire import cut_every, spell

FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("status", "write", "read"),
    [
        (200, "SUCCEEDED", "SUCCEEDED"),
        (303, "SUCCEEDED", "FAILED"),
        (301, "FAILED", "FAILED"),
        *((status, "UNKNOWN", "FAILED") for status in (None, 302, 502, 504, 524)),
        *((status, "FAILED", "FAILED") for status in (400, 429, 500, 503)),
    ],
)
def test_the_status(status, write, read):
    assert told({}, {}, "PUT /a", status=status) == f"writes {write}"
    assert told(b"", {}, "GET /a", status=status) == f"reads {read}"


@pytest.mark.parametrize(
    ("answer", "effect"),
    [
        *(
            (each, "FAILED")
            for each in ({"ok": False}, {"Success": False}, {"sent": False}, {"dry_run": True})
        ),
        ({"error": {"message": "no"}}, "FAILED"),
        ({"errors": ["no"]}, "FAILED"),
        ({"errcode": 40001, "errmsg": "invalid credential"}, "FAILED"),
        ({"status": "declined", "id": "ch_1"}, "FAILED"),
        ({"statusCode": 403, "body": ""}, "FAILED"),
        ({"data": {"success": False}}, "FAILED"),
        ([{"email": "a", "status": "rejected"}], "FAILED"),
        ({"success": 0, "failure": 1, "results": [{"error": "NotRegistered"}]}, "FAILED"),
        (b"<?xml version='1.0'?>\n<methodResponse>\n<fault>", "FAILED"),
        ({"results": [{"status": "sent"}, {"status": "failed"}]}, "SUCCEEDED partial"),
        ({"created": [1], "errors": [2]}, "SUCCEEDED partial"),
        (
            {"errors": True, "items": [{"index": {"error": {"type": "x"}}}, {"index": {}}]},
            "SUCCEEDED partial",
        ),
        ({"id": 1, "error": None, "errors": [], "deleted": False}, "SUCCEEDED"),
        ({"ErrorCode": 0, "Message": "OK", "error": {"code": 0, "message": ""}}, "SUCCEEDED"),
        ({"sid": "SM1", "status": "queued", "error_code": None}, "SUCCEEDED"),
        ({"id": 1, "attempts": [{"status": "failed"}]}, "SUCCEEDED"),
        (b"Thanks", "SUCCEEDED"),
    ],
)
def test_what_the_json_of_a_write_says(answer, effect):
    assert told({"text": "the deploy failed"}, answer) == f"writes {effect}"


@pytest.mark.parametrize(
    ("line", "asked", "answer"),
    [
        ("PATCH /jobs/1", {"job": {"status": "failed"}}, {"id": 1, "status": "failed"}),
        ("POST /applications/7/reject", {}, {"id": 7, "status": "rejected"}),
        ("POST /logs", {"error": "disk full"}, {"id": 1, "error": "disk full"}),
        ("POST /invoices", {"sent": False}, {"id": 1, "sent": False}),
    ],
)
def test_an_echo_of_the_request_is_no_refusal(line, asked, answer):
    assert told(asked, answer, line) == "writes SUCCEEDED"


@pytest.mark.parametrize(
    ("answer", "effect"),
    [
        ({"id": 1, "status": "failed", "error": "out of memory"}, "SUCCEEDED"),
        ({"status": "failed", "error": "out of memory"}, "SUCCEEDED"),
        ({"sent": False}, "SUCCEEDED"),
        ({"ok": False, "error": "ratelimited"}, "FAILED"),
    ],
)
def test_a_read_fails_only_if_it_holds_nothing_but_an_error(answer, effect):
    assert told(b"", answer, "GET /jobs/1") == f"reads {effect}"


@pytest.mark.parametrize(
    ("status", "start", "effect"),
    [
        (200, b"", "UNKNOWN"),
        (200, b'{"id": 1, "o', "UNKNOWN"),
        (200, b'{"ok": false, "e', "FAILED"),
        (200, b'{"ok": true, "s', "UNKNOWN"),
        (200, b'[{"success": false}, {"succ', "UNKNOWN"),
        (201, b"", "SUCCEEDED"),
    ],
)
def test_a_write_whose_json_was_cut(status, start, effect):
    assert told({}, start, status=status, whole=False) == f"writes {effect}"


def test_a_refusal_at_the_end_of_a_long_answer_and_past_the_cap():
    assert told({}, {"log": "x" * 2_000_000, "ok": False}) == "writes FAILED"
    assert (
        told({}, tuple(cut_every(spell({"log": "x" * 9_000_000, "ok": False}), 1 << 16))) == "writes UNKNOWN"
    )


def test_a_login_page_or_a_rehearsal_is_not_known_to_have_written():
    assert told({}, b"<!doctype html>", gives={"content-type": "text/html"}) == "writes UNKNOWN"
    assert told({}, {"id": 1}, "POST /pods?dryRun=All", status=201) == "writes UNKNOWN"


@pytest.mark.parametrize(
    ("path", "does"),
    [
        *(
            (path, "reads")
            for path in ("/search", "/v1/databases/9/query", "/2/files/list_folder", "/i/_search")
        ),
        *(
            (path, "reads")
            for path in ("/v1/documents:runQuery", "/shop.Orders/GetOrder", "/v2/customers/list")
        ),
        *(
            (path, "writes")
            for path in ("/lists", "/folder/77/list", "/getOrCreate", "/messages/1/read", "/targets")
        ),
    ],
)
def test_a_post_that_reads(path, does):
    assert told({}, {}, f"POST {path}") == f"{does} SUCCEEDED"


@pytest.mark.parametrize(
    ("line", "answer", "expected"),
    [
        ("POST /api/chat.postMessage", {"ok": True, "ts": "1"}, "slack:chat.postMessage writes SUCCEEDED"),
        ("POST /api/chat.postMessage", {"ok": False}, "slack:chat.postMessage writes FAILED"),
        ("GET /api/chat.delete?ts=1", {"ok": True}, "slack:chat.delete writes SUCCEEDED"),
        ("POST /api/conversations.list", {"ok": True}, "slack:conversations.list reads SUCCEEDED"),
        (
            "POST /api/conversations.history",
            {"ok": False, "needed": "x"},
            "slack:conversations.history reads FAILED",
        ),
        ("POST /api/auth.test", {"ok": True}, "slack:auth.test reads SUCCEEDED handshake"),
        ("POST /api/orders.json", {}, "writes SUCCEEDED"),
        ("POST /users/ann.lee", {}, "writes SUCCEEDED"),
    ],
)
def test_slack(line, answer, expected):
    assert told({}, answer, line) == expected


REFUND = "mutation R($id: ID!) { r: refundCreate(id: $id) { refund { id } userErrors { message } } }"


@pytest.mark.parametrize(
    ("answer", "effect"),
    [
        ({"data": {"r": {"refund": {"id": 1}, "userErrors": []}}, "errors": []}, "SUCCEEDED"),
        ({"data": {"r": {"refund": None, "userErrors": [{"message": "no"}]}}}, "FAILED"),
        ({"data": {"r": {"success": False}}}, "FAILED"),
        ({"data": {"r": {"__typename": "CardDeclinedError"}}}, "FAILED"),
        ({"data": {"r": False}}, "FAILED"),
        ({"data": None, "errors": [{"message": "forbidden"}]}, "FAILED"),
        ({"data": {"r": None}, "errors": [{"path": ["r"]}]}, "FAILED"),
        (
            {"data": {"r": {"refund": {"id": 1, "url": None}}}, "errors": [{"path": ["r", "refund", "url"]}]},
            "SUCCEEDED",
        ),
        ({"data": {"r": None}, "errors": [{"path": ["r", "refund", "id"]}]}, "UNKNOWN"),
        ({"data": {"r": {"refund": None}}}, "UNKNOWN"),
        (b"<html>", "UNKNOWN"),
    ],
)
def test_a_graphql_mutation(answer, effect):
    assert told({"query": REFUND, "variables": {"id": 1}}, answer) == f"graphql:refundCreate writes {effect}"


@pytest.mark.parametrize(
    ("asked", "line", "expected"),
    [
        ({"query": '# mutation\n{ orders(note: "mutation {") { id } }'}, "POST /", "graphql:orders reads"),
        (
            {"query": "query A { a } mutation B { ...F } fragment F on M { pay ...F }", "operationName": "B"},
            "POST /",
            "graphql:pay writes",
        ),
        (b"", f"GET /graphql?query={quote('{ orders }')}", "graphql:orders reads"),
        ({"query": "blue { widgets"}, "POST /", "writes"),
        ({"query": "query plans"}, "POST /", "writes"),
    ],
)
def test_what_graphql_asks(asked, line, expected):
    assert told(asked, {"data": {"orders": [], "pay": True}}, line) == f"{expected} SUCCEEDED"


def test_each_field_of_each_document_has_its_own_effect():
    asked = [{"query": "mutation { a b }"}, {"query": "{ __schema { types } }"}]
    answer = [{"data": {"a": 1, "b": None}, "errors": [{"path": ["b"]}]}, {"data": {"__schema": {}}}]
    assert told(asked, answer) == (
        "graphql:a writes SUCCEEDED; graphql:b writes FAILED; graphql:__schema reads SUCCEEDED handshake"
    )


def test_a_persisted_query_is_known_by_its_hash():
    memory, hashed = Memory(), {"extensions": {"persistedQuery": {"sha256Hash": "ab"}}}
    observe(hashed | {"query": "{ orders }"}, {}, memory=memory)
    assert told(hashed, {"data": {"orders": []}}, memory=memory) == "graphql:orders reads SUCCEEDED"
    assert (
        told(hashed, {"errors": [{"message": "PersistedQueryNotFound"}]}) == "graphql:persisted writes FAILED"
    )


@pytest.mark.parametrize(
    ("asked", "answer", "expected"),
    [
        (rpc("pay"), {"id": 1, "result": "0x1"}, "jsonrpc:pay writes SUCCEEDED"),
        (rpc("pay"), {"id": 1, "result": None, "error": None}, "jsonrpc:pay writes SUCCEEDED"),
        (rpc("pay"), {"id": 1, "error": {"code": 1}}, "jsonrpc:pay writes FAILED"),
        (rpc("pay"), {"id": 1, "result": {"success": False}}, "jsonrpc:pay writes FAILED"),
        ({"jsonrpc": "2.0", "method": "pay"}, b"", "jsonrpc:pay writes UNKNOWN"),
        (rpc("eth_getBalance"), {"id": 1, "result": "0x1"}, "jsonrpc:eth_getBalance reads SUCCEEDED"),
    ],
)
def test_json_rpc(asked, answer, expected):
    assert told(asked, answer) == expected


@pytest.mark.parametrize(
    ("method", "trailers", "expected"),
    [
        ("Refund", {"grpc-status": "0"}, "writes SUCCEEDED"),
        ("Refund", {"grpc-status": "7"}, "writes FAILED"),
        ("Refund", {"grpc-status": "4"}, "writes UNKNOWN"),
        ("Refund", {}, "writes UNKNOWN"),
        ("ListOrders", {"grpc-status": "0"}, "reads SUCCEEDED"),
    ],
)
def test_grpc(method, trailers, expected):
    kind = {"content-type": "application/grpc"}
    found = told(bytes(5), bytes(5), f"POST /shop.Shop/{method}", headers=kind, gives=kind, trailers=trailers)
    assert found == f"grpc:shop.Shop/{method} {expected}"


def test_grpc_web_has_its_trailers_in_the_body():
    kind = {"content-type": "application/grpc-web+proto"}
    body = bytes(5) + b"\x80\0\0\0\x20grpc-message:no\r\ngrpc-status:9\r\n"
    assert told(bytes(5), body, "POST /a.B/Pay", headers=kind, gives=kind) == "grpc:a.B/Pay writes FAILED"


@pytest.mark.parametrize(
    ("action", "answer", "expected"),
    [
        ("GetItem", {"Item": {"error": {"S": "x"}}}, "reads SUCCEEDED"),
        ("UpdateItem", {"Attributes": {}, "status": "failed"}, "writes SUCCEEDED"),
        ("SendMessageBatch", {"Successful": [], "Failed": [{"Id": "1"}]}, "writes FAILED"),
        (
            "SendMessageBatch",
            {"Successful": [{"Id": "2"}], "Failed": [{"Id": "1"}]},
            "writes SUCCEEDED partial",
        ),
        ("BatchWriteItem", {"UnprocessedItems": {}}, "writes SUCCEEDED"),
    ],
)
def test_aws_json(action, answer, expected):
    assert told({}, answer, headers=JSON | {"x-amz-target": f"Any.{action}"}) == f"aws:{action} {expected}"


@pytest.mark.parametrize(("action", "does"), [("Publish", "writes"), ("DescribeInstances", "reads")])
def test_aws_query(action, does):
    asked = f"Action={action}&Version=2010-03-31".encode()
    assert told(asked, b"<R/>", headers=FORM, gives={}) == f"aws:{action} {does} SUCCEEDED"


KEYS = st.sampled_from(
    [
        "jsonrpc",
        "id",
        "method",
        "params",
        "name",
        "arguments",
        "result",
        "error",
        "errors",
        "data",
        "path",
        "query",
    ]
) | st.sampled_from(
    ["variables", "content", "text", "task", "taskId", "tools", "ok", "status", "structuredContent"]
)
WORDS = st.sampled_from(
    ["2.0", "tools/call", "tools/list", "tasks/get", "mutation { a(b: $c) }", "{ a }", "a", "\ud800"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
ASKED = [
    rpc("tools/call", name="a"),
    rpc("tools/list"),
    rpc("tasks/get"),
    rpc("pay"),
    {"query": "mutation { a }"},
    {},
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(ASKED), st.dictionaries(KEYS, VALUES, max_size=2), VALUES, st.booleans(), st.booleans()
)
def test_no_value_in_any_place_raises(asked, changes, answer, is_result, is_aws):
    answer = {"id": 1, "result": answer, "data": {"a": answer}} if is_result else answer
    headers = JSON | ({"x-amz-target": "A.PutBatch"} if is_aws else {})
    observer = observe(asked | changes, json.dumps(answer).encode(), headers=headers)
    assert json.dumps(observer.fields(), allow_nan=False)
    observer.protocol.emptied(json_response(200, answer))
    observer.protocol.answer(Trouble(503, "a", "b", {}))
    assert all(json.dumps(observer.protocol.identity(call)) for call in observer.calls)
