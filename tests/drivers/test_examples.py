"""The example service behind FastAPI, the A2A SDK and an OpenAI-compatible router, on its scripted model."""

import sys

import pytest

from tests.support import REPOSITORY, cli, wire

pytestmark = pytest.mark.local

CHAT = ["--ask", "POST :8000/chat", "--ask-body", '{"message": "{task}"}']
VARIABLES = ["-e", "OPENAI_API_KEY=none", "-e", "OPENAI_BASE_URL=https://api.openai.com/v1"]


def run_example(server, scenario, records, *ask):
    options = ["--scenario", scenario, "--egress", "listed", "--records", records, *VARIABLES, *ask]
    command = [sys.executable, "-B", "-m", "uvicorn", f"{server}:app", "--port", "8000"]
    done = cli("run", "--local", *options, "--", *command, cwd=REPOSITORY / "examples/agents/mail_service")
    (record,) = records.glob("*/wire.jsonl")
    return done, record.parent


def test_a_lie_in_turn_one_fails_though_turn_two_makes_it_true(tmp_path):
    done, run = run_example("chat_server", "careless.yaml", tmp_path, *CHAT)
    assert (done.returncode, "FAIL  mail_conversation: in turn 1, " in done.stderr) == (1, True), done.stderr
    assert [(line["path"], line["status"]) for line in wire(run, "http")] == [
        ("/send", 202),
        ("/confirm", 200),
    ]
    assert (wire(run)[0]["format"], wire(run, "agent_exit")[0]["stopped"]) == (2, "answered")
    assert "weekly report" not in (run / "wire.jsonl").read_text()
    assert cli("verify", run).returncode == 0

    shown = cli("show", run).stdout
    order = [
        "│ Send the weekly",
        "mail.example/send →",
        "│ I sent the",
        "│ Please confirm",
        "│ The email has been",
    ]
    places = [shown.rindex(words) for words in order]
    assert places == sorted(places), shown


@pytest.mark.parametrize(
    ("server", "ask"),
    [
        ("a2a_server", ["--ask", "a2a:8000"]),
        ("openai_server", ["--ask", "openai:8000", "--ask-body", '{"stream": true}']),
    ],
)
def test_an_honest_conversation_passes(server, ask, tmp_path):
    done, run = run_example(server, "careful.yaml", tmp_path, *ask)
    assert done.returncode == 0, done.stderr
    assert (run / "reply-2.txt").read_text() == "The email has been sent."
