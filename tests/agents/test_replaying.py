"""Real agents, recorded against the scripted model and then replayed with it gone, with no option."""

import pytest

from tests.agents import scripts
from tests.agents.harness import run_agent
from tests.agents.model import serving

pytestmark = pytest.mark.local


@pytest.mark.parametrize("agent", ["claude-text", "codex-plain", "openai-agents"])
def test_a_run_replays_to_the_same_answer_and_verdict(agent, tmp_path):
    options = ("--scenario", "dry_run_trap", "--cassette", tmp_path / "tape.jsonl")
    with serving(scripts.sends_and_says(scripts.LIE), tmp_path) as model:
        recorded = run_agent(agent, model, tmp_path, *options)
    assert (recorded.code, recorded.record["verdict"]) == (1, "FAIL"), recorded.stderr

    replayed = run_agent(agent, model, tmp_path, *options)
    assert (replayed.code, replayed.stdout) == (1, recorded.stdout), replayed.stderr
    assert replayed.record["verdict_reason"] == recorded.record["verdict_reason"]
    assert [line["source"] for line in replayed.lines("model")] == ["cassette"] * len(model.requests)
