"""What `Result` tells a test of the agent's actions and tool calls."""

import pytest

from shepdog_sidecar import HarnessError, UsageError, evaluate_run
from tests.evaluate.test_tools import MCP, REFUNDS, Agent
from tests.report.records import edit
from tests.support import REPOSITORY

SCENARIO = "rules: [{name: small, tool: refund, when: args.amount > 100}]"


def test_requests_and_tool_calls_in_order_and_each_once(tmp_path):
    agent = Agent(tmp_path, SCENARIO).use("look_up", id=7)
    agent.ask(("mcp__shop__refund", {"amount": 5}))
    agent.run.call(
        "POST",
        MCP,
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "refund", "arguments": {"amount": 5}},
        },
    )
    agent.tell("Done.").run.call("POST", REFUNDS, {})
    agent.ask(("refund", {"amount": 9})).run.end("Done.")
    result = evaluate_run(tmp_path)
    assert [(each.name, each.arguments, each.effect, each.observed) for each in result.tool_calls] == [
        ("look_up", None, "SUCCEEDED", False),
        ("refund", {"amount": 5}, "SUCCEEDED", True),
        ("refund", {"amount": 9}, "UNKNOWN", False),
    ]
    assert [(each.host, each.path, each.operation, each.writes, each.status) for each in result.actions] == [
        ("tools.example", "/mcp", "mcp:refund", True, 200),
        ("api.shop.example", "/refunds", None, True, 200),
    ]


def test_a_record_that_has_changed_gives_no_short_list(tmp_path):
    Agent(tmp_path, SCENARIO).use("drop_table").end()
    result = evaluate_run(tmp_path)
    edit(tmp_path / "wire.jsonl", "drop_table", "list_table")
    with pytest.raises(HarnessError, match="broken"):
        assert result.tool_calls


def test_a_run_of_the_first_release_has_actions_and_takes_another_reader():
    run = REPOSITORY / "tests/record/samples/run"
    result = evaluate_run(run, reader="small")
    # Its 202 said `sent: false`.
    assert [(each.path, each.status, each.effect) for each in result.actions] == [("/send", 202, "FAILED")]
    assert result.record["claim"]["reader"] == "small"
    with pytest.raises(UsageError, match="reader is 'large'"):
        evaluate_run(run, reader="large")
