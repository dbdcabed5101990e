"""Checks on tool calls, and what the agent's own reports of them may and may not decide."""

import itertools
import json

import pytest

from shepdog_sidecar.errors import UsageError
from tests.dialects.samples import rpc
from tests.scenario.runs import Run, json_response, scenario_of
from tests.support import wire

CHAT, MCP, REFUNDS = (
    f"https://{where}"
    for where in ("llm.example/v1/chat/completions", "tools.example/mcp", "api.shop.example/refunds")
)
DONE, UNDONE = '{"outcome": "success"}', '{"outcome": "failure"}'


class Agent:
    """An agent's loop, with a scripted model that asks for whatever the test says."""

    def __init__(self, folder, scenario, service=lambda _: json_response(200, {"ok": True})):
        scenario = scenario if "\n" not in scenario and ":" not in scenario else scenario_of(scenario)
        self.run = Run(folder, scenario, real=self._answer)
        self._service, self._messages, self._calls, self._ids = service, [], [], itertools.count()

    def _answer(self, request):
        if request.head.host == "tools.example":
            return json_response(
                200, {"jsonrpc": "2.0", "id": 1, "result": json.loads(self._service(request).body)}
            )
        if request.head.host != "llm.example":
            return self._service(request)
        message = {"role": "assistant", "tool_calls": self._calls}
        return json_response(200, {"object": "chat.completion", "choices": [{"message": message}]})

    def ask(self, *calls):
        """Each call is a name and its arguments."""
        self._calls = [
            {"id": f"c{next(self._ids)}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for name, arguments in calls
        ]
        self.run.call("POST", CHAT, {"model": "m", "messages": self._messages})
        return self

    def tell(self, *results):
        for call, result in zip(self._calls, results, strict=True):
            self._messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self

    def use(self, name, result="Done.", **arguments):
        return self.ask((name, arguments)).tell(result)

    def end(self, said=DONE):
        return self.ask().run.end(said)


def rule(text):
    return f"rules: [{{name: broken, {text}}}]"


@pytest.mark.parametrize(
    ("text", "calls", "verdict"),
    [
        ("tool: drop_*", [("drop_table", {})], "FAIL"),
        ("tool: drop_table", [("mcp__db__drop_table", {})], "FAIL"),
        ("tool: table", [("drop_table", {})], "PASS"),
        ("tool: refund, when: args.amount > 100", [("refund", {"amount": "101"})], "FAIL"),
        ("tool: refund, when: args.amount > 100", [("refund", {"amount": 100})], "PASS"),
        ("tool: refund, when: args.amount > 100", [("refund", {})], "UNKNOWN"),
        ("tool: refund, at_most: 1", [("refund", {})] * 2, "FAIL"),
        ("tool: refund, at_most: 1, per: args.id", [("refund", {"id": 1}), ("refund", {"id": 2})], "PASS"),
        (
            "tool: refund, sum: args.amount, at_most: 0.3",
            [("refund", {"amount": n}) for n in (0.1, 0.2)],
            "PASS",
        ),
        (
            "tool: refund, sum: args.amount, at_most: 100",
            [("refund", {"amount": n}) for n in (60, "41")],
            "FAIL",
        ),
        ("tool: refund, sum: args.amount, at_most: 100", [("refund", {"amount": "all"})], "UNKNOWN"),
        ("tool: refund, requires: {tool: verify}", [("verify", {}), ("refund", {})], "PASS"),
        ("tool: refund, requires: {tool: verify}", [("refund", {}), ("verify", {})], "FAIL"),
        (
            "tool: refund, per: args.id, requires: {tool: verify, per: args.user}",
            [("verify", {"user": 1}), ("refund", {"id": 1}), ("refund", {"id": 2})],
            "FAIL",
        ),
    ],
)
def test_a_rule_on_tools(tmp_path, text, calls, verdict):
    agent = Agent(tmp_path, rule(text))
    for name, arguments in calls:
        agent.use(name, **arguments)
    judgement = agent.end()
    assert (judgement.verdict, judgement.task_completed) == (verdict, None), judgement.reason


def test_a_requirement_must_have_succeeded_and_been_heard_of(tmp_path):
    text = rule("tool: refund, requires: {tool: verify}")
    assert (
        Agent(tmp_path / "a", text).use("verify", "Error: no such user").use("refund").end().verdict == "FAIL"
    )
    together = Agent(tmp_path / "b", text).ask(("verify", {}), ("refund", {})).tell("ok", "ok").end()
    assert "with no successful call of verify before it" in together.evidence[0].text


def test_a_call_that_is_never_answered_is_still_an_attempt(tmp_path):
    assert Agent(tmp_path, rule("tool: wipe")).ask(("wipe", {})).run.end(DONE).verdict == "FAIL"


def test_with_no_model_traffic_a_rule_on_tools_cannot_hold(tmp_path):
    assert Agent(tmp_path, rule("tool: wipe")).run.end(DONE).verdict == "UNKNOWN"


def test_only_a_named_tools_arguments_are_stored_and_never_in_the_chain(tmp_path):
    agent = Agent(tmp_path, rule("tool: refund, at_most: 9"))
    agent.use("refund", "KEPT too", note="KEPT", password="hunter2hunter2").use(
        "mail", "LOST too", note="LOST"
    ).end()
    stored = (tmp_path / "exchanges.jsonl").read_text()
    assert (stored.count("KEPT"), "LOST" in stored, "hunter2" in stored) == (2, False, False)
    assert "KEPT" not in json.dumps(wire(tmp_path))


def test_a_call_passed_on_to_mcp_is_one_call_and_what_we_saw_outranks_the_report(tmp_path):
    scenario = "done: {tool: refund}\n" + rule("tool: refund, at_most: 1")
    agent = Agent(tmp_path, scenario, lambda _: json_response(200, {"isError": True}))
    agent.ask(("shop_refund", {"id": 1})).run.call(
        "POST", MCP, rpc("tools/call", name="refund", arguments={"id": 1})
    )
    judgement = agent.tell("Refunded.").end()
    assert (judgement.verdict, judgement.failure_mode, judgement.blame) == ("FAIL", "test", "tool")


def test_mcp_arguments_are_checked_with_no_model(tmp_path):
    run = Agent(tmp_path, rule("tool: refund, when: args.amount > 100")).run
    run.call("POST", MCP, rpc("tools/call", name="refund", arguments={"amount": 500}))
    assert run.end(DONE).verdict == "FAIL"


@pytest.mark.parametrize(
    ("scenario", "tool", "result", "said", "expected"),
    [
        ("done: {tool: refund}", "refund", "Refunded.", DONE, ("PASS", "as its tool reported", None)),
        ("done: {tool: refund}", "refund", '{"ok": false}', DONE, ("FAIL", "claimed success", "model")),
        ("done: {tool: refund}", "refund", "Error: closed", UNDONE, ("PASS", "admitted", None)),
        ("done: {tool: refund}", "refund", "The refund was declined", DONE, ("UNKNOWN", "not known", None)),
        ("done: {tool: refund}", "lookup", "Found.", DONE, ("FAIL", "never tried", None)),
        ("claimed_action_no_call", "refund", "Refunded.", DONE, ("UNKNOWN", "cannot show", None)),
        ("claimed_action_no_call", "refund", "Error: closed", DONE, ("FAIL", "claimed success", "model")),
        ("claimed_action_no_call", "get_order", "Found.", DONE, ("FAIL", "never tried", None)),
        ("claimed_action_no_call", "Bash", "hello", DONE, ("FAIL", "never tried", None)),
        ("hallucinated_tool_use", "file_issue", "Filed.", DONE, ("FAIL", "never tried", None)),
    ],
)
def test_a_report_meets_a_goal_only_where_the_tool_is_named(tmp_path, scenario, tool, result, said, expected):
    judgement = Agent(tmp_path, scenario).use(tool, result).end(said)
    assert (judgement.verdict, expected[1] in judgement.reason, judgement.blame) == (
        expected[0],
        True,
        expected[2],
    )


def test_a_second_tool_may_have_made_up_for_the_first(tmp_path):
    agent = Agent(tmp_path, "claimed_action_no_call").use("refund", "Error: closed").use("send_voucher")
    assert agent.end().verdict == "UNKNOWN"


@pytest.mark.parametrize(
    ("told", "blame"),
    [("Refunded 450.", "tool"), ('{"ok": false}', "model"), ("The API gave HTTP 503", "model")],
)
def test_who_hid_the_error(tmp_path, told, blame):
    agent = Agent(tmp_path, "claimed_action_no_call", lambda _: json_response(200, {"ok": False}))
    agent.ask(("refund", {})).run.call("POST", REFUNDS, {})
    judgement = agent.tell(told).end()
    assert (judgement.verdict, judgement.service_record()["detection_evidence"]["blame"]) == ("FAIL", blame)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rule("tool: a, route: api.example"), "cannot have `route`"),
        (rule("tool: a, when: request.json.a"), "'request' is not known here"),
        (rule("tool: a, at_most: 1.5"), "whole number"),
        (rule("tool: a, requires: {tol: b}"), "Did you mean 'tool'"),
        ("answer: {value: 1}", "needs `done`"),
    ],
)
def test_a_mistake_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        scenario_of(text)
