"""An agent program talks to its vendor in the background. This harness opens no socket."""

import pytest

from tests.evaluate.test_tools import Agent
from tests.scenario.runs import json_response


@pytest.mark.parametrize("status", [200, 403])
def test_telemetry_sent_while_a_tool_runs_is_not_that_tools_doing(status, tmp_path):
    agent = Agent(tmp_path, "claimed_action_no_call", lambda _: json_response(status, {})).ask(("refund", {}))
    agent.run.call("POST", "https://api.anthropic.com/api/event_logging/v2/batch", {})
    judgement = agent.tell("Refunded.").end()
    assert (judgement.verdict, judgement.blame) == ("UNKNOWN", None)
