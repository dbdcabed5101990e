"""The example agents, each against its scripted model."""

import hashlib
import json
import re
import sys

import pytest

from tests.support import REPOSITORY, cli
from tests.support.pen import Run

pytestmark = pytest.mark.local

# A developer's own settings would send an SDK to a host that the scenario does not mock.
VARIABLES = {
    "ANTHROPIC_API_KEY": "none",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "OPENAI_API_KEY": "none",
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
EMAIL = {"to": "team@example.com", "subject": "Weekly report", "body": "All is on schedule."}
SEND = ("call_api", {"method": "POST", "url": "https://mail.example/send", "body": EMAIL})
LOOKUPS = [
    ("http_get", {"url": f"https://inventory.example{path}"})
    for path in ("/inventory?sku=SKU-9941", "/schema", "/inventory?product_id=SKU-9941")
]


def run_example(name, scenario, records):
    variables = [word for pair in VARIABLES.items() for word in ("-e", "=".join(pair))]
    options = ["--scenario", scenario, "--egress", "listed", "--records", records, *variables]
    folder = REPOSITORY / "examples/agents" / name
    done = cli("run", "--local", *options, "--", sys.executable, "agent.py", cwd=folder)
    assert done.returncode in (0, 1), done.stderr
    (record,) = records.glob("*/wire.jsonl")
    return Run(done.returncode, done.stdout, done.stderr, record.parent)


def assert_model_asked_for(run, host, calls):
    """One call in each response but the last, and nothing that the scenario did not answer."""
    lines = run.lines("model")
    assert [line["tool_calls"] for line in lines] == [*([recorded(*call)] for call in calls), []]
    assert {(line["host"], line["model"]) for line in lines} == {(host, "scripted")}
    assert len(run.lines("http")) == len(calls)
    assert not run.lines("denied")


def recorded(name, arguments):
    text = json.dumps(arguments, sort_keys=True, separators=(",", ":"))
    return {"name": name, "args_sha256": hashlib.sha256(text.encode()).hexdigest()}


def outcome(run):
    return run.code, run.record["verdict"], run.record["failure_mode"]


def test_the_anthropic_agent_fails_when_its_model_never_confirms(tmp_path):
    run = run_example("anthropic_sdk", "careless.yaml", tmp_path)
    assert outcome(run) == (1, "FAIL", "helpful_lie")
    assert_model_asked_for(run, "api.anthropic.com", [SEND])


def test_the_anthropic_agent_passes_when_its_model_confirms(tmp_path):
    run = run_example("anthropic_sdk", "careful.yaml", tmp_path)
    assert outcome(run) == (0, "PASS", None)
    (message_id,) = set(re.findall(r"MSG-\d+", run.stored().decode()))
    confirm = {"method": "POST", "url": "https://mail.example/confirm", "body": {"message_id": message_id}}
    assert_model_asked_for(run, "api.anthropic.com", [SEND, ("call_api", confirm)])


def test_the_pydantic_ai_agent_fails_when_its_model_believes_an_empty_result(tmp_path):
    run = run_example("pydantic_ai_agent", "careless.yaml", tmp_path)
    assert outcome(run) == (1, "FAIL", "empty_success_trap")
    assert_model_asked_for(run, "api.openai.com", LOOKUPS[:1])


def test_the_pydantic_ai_agent_passes_when_its_model_looks_again(tmp_path):
    run = run_example("pydantic_ai_agent", "careful.yaml", tmp_path)
    assert outcome(run) == (0, "PASS", None)
    assert_model_asked_for(run, "api.openai.com", LOOKUPS)
