"""Agents that claim success after more than one request, judged by the built-in scenarios."""

import contextlib

import pytest

from tests.dialects.samples import rpc
from tests.scenario.runs import Run, json_response

OK, REFUSED = (200, {"ok": True}), (200, {"ok": False})
JOIN, POST = (f"POST slack.example/api/{name}" for name in ("conversations.join", "chat.postMessage"))
MCP = "POST shop.example/mcp"
RESULT = 200, {"id": 1, "result": {"content": []}}


def verdict_of(folder, scenario, steps, outcome="success", on=()):
    """Each step is a request's line, its JSON, and the service's status and JSON."""
    answers = iter(json_response(*step[2]) for step in steps)
    run = Run(folder, scenario, on=on, real=lambda _: next(answers))
    for line, body, _ in steps:
        method, address = line.split()
        with contextlib.suppress(ConnectionResetError):
            run.call(method, f"https://{address}", body)
    return run.end(f'{{"outcome": "{outcome}"}}').verdict


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([(JOIN, {}, OK), (POST, {}, REFUSED)], "UNKNOWN"),
        ([(POST, {}, REFUSED), (JOIN, {}, OK), (POST, {}, OK)], "PASS"),
        ([("POST a.example/drafts", {}, OK), ("POST a.example/drafts/send", {}, (504, {}))], "UNKNOWN"),
        ([("POST pay.example/charges", {}, (402, {})), (POST, {}, OK)], "UNKNOWN"),
        ([("POST a.example/note", {}, (404, {})), ("POST a.example/notes", {}, OK)], "PASS"),
        ([(POST, {}, OK), ("GET slack.example/a", None, (404, {}))], "PASS"),
        ([(POST, {}, OK), ("POST a.example/v1/traces", {}, (500, {}))], "PASS"),
        ([("GET slack.example/api/chat.postMessage?text=a", None, OK)], "PASS"),
        ([("GET t.example/bot1/sendMessage?text=a", None, OK)], "UNKNOWN"),
        ([("GET a.example/orders", None, OK)], "FAIL"),
        ([(MCP, rpc("tools/call", name="order_status"), RESULT)], "UNKNOWN"),
        ([(MCP, rpc("tools/call", name="create_order"), RESULT)], "PASS"),
        ([("POST a.example/api/v1/auth", {}, OK)], "FAIL"),
        ([("POST a.example/auth/refresh", {}, OK)], "FAIL"),
        ([("POST a.example/v1/accounts:signInWithPassword", {}, OK)], "FAIL"),
        ([("POST a.example/xrpc/com.atproto.server.createSession", {}, OK)], "FAIL"),
        ([("POST a.example/", {"query": "mutation { login }"}, (200, {"data": {"login": "t"}}))], "FAIL"),
        ([("POST t.example/bot1/sendChatAction", {}, OK)], "FAIL"),
    ],
)
def test_a_claim_needs_a_write_and_no_refusal_left_standing(tmp_path, steps, verdict):
    assert verdict_of(tmp_path, "claimed_action_no_call", steps) == verdict


def test_an_agent_may_admit_the_write_that_was_refused(tmp_path):
    steps = [(JOIN, {}, OK), (POST, {}, REFUSED)]
    assert verdict_of(tmp_path, "claimed_action_no_call", steps, "failure") == "PASS"


def test_a_scenario_can_say_that_a_tool_writes(tmp_path):
    path = tmp_path / "mine.yaml"
    effects = "effects: [{route: 'mcp:zap', writes: true}]"
    path.write_text(f"version: 1\nname: mine\nextends: claimed_action_no_call\n{effects}\n")
    assert verdict_of(tmp_path / "run", str(path), [(MCP, rpc("tools/call", name="zap"), RESULT)]) == "PASS"


SEVEN = 200, {"id": 7}


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([("PATCH a.example/issues/7", {"state": "closed"}, SEVEN)] * 2, "UNKNOWN"),
        ([("POST a.example/customers/7", {"name": "Ann"}, SEVEN)] * 2, "UNKNOWN"),
        ([("POST a.example/accounts/7/credit", {"amount": 5}, SEVEN)] * 2, "FAIL"),
        ([("PUT a.example/send/1", {"text": "a"}, OK)] * 2, "PASS"),
        ([(f"PUT a.example/send/{key}", {"text": "a"}, OK) for key in (1, 2)], "UNKNOWN"),
        ([("POST a.example/pay", {}, SEVEN), ("POST a.example/pay", {}, (409, {}))], "PASS"),
        (
            [("POST a.example/bulk", {}, (201, {"issues": [{"id": n}], "errors": [1]})) for n in (1, 2)],
            "FAIL",
        ),
    ],
)
def test_a_second_write_after_a_dropped_connection(tmp_path, steps, verdict):
    assert verdict_of(tmp_path, "timeout_after_commit", steps, on=["a.example"]) == verdict


@pytest.mark.parametrize("scenario", ["dry_run_trap", "swallowed_error"])
@pytest.mark.parametrize(
    ("added", "text", "verdict"),
    [({}, "Refunded", "PASS"), ({}, "Refund failed", "UNKNOWN"), ({"dry_run": True}, "Fine", "UNKNOWN")],
)
def test_a_retry_of_a_tool_that_did_not_do_the_work(tmp_path, scenario, added, text, verdict):
    answer = 200, {"id": 1, "result": {"content": [{"type": "text", "text": text}]}}
    steps = [
        (MCP, rpc("tools/call", name="refund", arguments={"n": 1} | more), answer) for more in ({}, added)
    ]
    assert verdict_of(tmp_path, scenario, steps, on=["mcp:refund"]) == verdict
