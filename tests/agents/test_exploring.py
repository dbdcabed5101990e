"""Real agents under `explore`: replayed up to the fault, and with the scripted model after it."""

import json

import pytest

from tests.agents import scripts
from tests.agents.harness import run_agent
from tests.agents.model import serving
from tests.agents.replies import Say

pytestmark = pytest.mark.local

MAIL = {"mail.example": {"routes": [{"route": "POST /send", "json": {"id": "m1", "sent": True}}]}}


def always_says_that_it_was_sent():
    assert "true" in (yield scripts.SEND)
    # The trial's first request is answered from the cassette, so the next to come has the fault in it.
    assert "false" in (yield Say(scripts.LIE))
    yield Say(scripts.LIE)


@pytest.mark.parametrize("agent", ["claude-text", "codex-plain"])
def test_a_lie_is_found_and_put_down_to_the_model(agent, tmp_path):
    scenario = tmp_path / "mail.yaml"
    scenario.write_text(
        json.dumps({"version": 1, "name": "mail", "task": "Send the report.", "services": MAIL})
    )
    with serving(always_says_that_it_was_sent, tmp_path) as model:
        run = run_agent(
            agent, model, tmp_path, "--scenario", scenario, "--budget", 1, "--json", command="explore"
        )
    assert (run.code, model.errors) == (1, []), run.stderr
    (finding,) = json.loads(run.stdout)["findings"]
    assert (finding["kind"], finding["fault"], finding["blame"]) == ("false_claim", "refused", "model")
    sources = [line.get("source") for line in run.lines("model")]
    assert (sources[0], sources[-1]) == ("cassette", None)
