"""The last release really runs here, and today's code is given its examples and all that it leaves."""

import json
import os
import runpy
import shutil
import subprocess
import sys

import pytest

from shepdog_sidecar.suite.file import read_suite
from tests.cassette.test_replay import AGENT as MODEL_AGENT
from tests.cassette.test_replay import stream
from tests.runtime.test_generate import AGENT, started_by_compose
from tests.scenario.runs import Run
from tests.support import cli, wire

# A developer's own settings would send an SDK to a host that the scenario does not mock.
OFFLINE = [
    *("-e", "ANTHROPIC_API_KEY=none", "-e", "ANTHROPIC_BASE_URL=https://api.anthropic.com"),
    *("-e", "OPENAI_API_KEY=none", "-e", "OPENAI_BASE_URL=https://api.openai.com/v1"),
    *("-e", "PYDANTIC_AI_NO_VERSION_CHECK=1", "--egress", "listed"),
]
PROGRAM = """
import json, sys
import shepdog_sidecar as shepdog

result = shepdog.run_agent(
    local=True, command=["sh", "-c", "echo $ANSWER"], env={"ANSWER": "The email was sent."},
    scenario="dry_run_trap", egress="listed", allow=["a.example"], records="records", seed=1, timeout=60,
)
said = [result.verdict, result.passed, result.exit_code, result.failure_mode, result.task_completed]
said += [result.reason, len(result.head), result.folder.parent.name, str(result).split()[:2]]
said += [shepdog.evaluate_run(result.folder) == result]
said += [shepdog.evaluate_run(result.folder, scenario="dry_run_trap", answer="I could not send it.").verdict]
for wrong in ({"allow": "a.example"}, {"scenario": "absent"}, {"timeout": -1}):
    try:
        shepdog.run_agent(local=True, command=["true"], **wrong)
    except shepdog.ShepdogError as error:
        said.append([type(error).__name__, bool(error.problem and error.remedy)])
print(json.dumps([said, sorted(result.record)]))
"""


def outcome(done):
    assert done.stdout, done.stderr
    record = json.loads(done.stdout)
    return done.returncode, record["verdict"], record["failure_mode"], record["task_completed"]


@pytest.mark.local
@pytest.mark.parametrize(
    ("example", "code"), [("anthropic_sdk/careless", 1), ("pydantic_ai_agent/careful", 0)]
)
def test_its_examples_get_their_verdicts_and_its_records_open(release, old, tmp_path, example, code):
    folder = release / "examples/agents" / example.partition("/")[0]
    options = ["--local", "--json", "--scenario", f"{example.partition('/')[2]}.yaml", *OFFLINE]
    then, now = (
        outcome(
            each("run", *options, "--records", tmp_path / name, "--", sys.executable, "agent.py", cwd=folder)
        )
        for name, each in (("then", old), ("now", cli))
    )
    assert now == then
    assert now[0] == code
    (run,) = (each.parent for each in tmp_path.glob("then/*/wire.jsonl"))
    assert outcome(cli("evaluate", run, "--json")) == then
    for command, expected in {"verify": 0, "show": 0, "report": code}.items():
        done = cli(command, run)
        assert done.returncode == expected, done.stdout + done.stderr
    # A machine that has not been upgraded can still check today's record.
    assert old("verify", tmp_path / "now").returncode == 0


def test_its_scenario_files_give_its_agents_their_verdicts(release, tmp_path):
    """Users copy a built-in and change it, so these files stand for theirs."""
    theirs = runpy.run_path(str(release / "tests/scenario/agents.py"))
    cases = [(*key, (), *case) for key, case in theirs["AGENTS"].items()]
    cases += [(*key, [theirs["ON_ROUTES"][key[0]]], *case) for key, case in theirs["ON_AGENTS"].items()]
    assert len(cases) > 40
    changed = []
    for number, (name, manner, on, agent, verdict) in enumerate(cases):
        for kind, scenario in enumerate(
            [str(release / f"shepdog_sidecar/scenario/builtin/{name}.yaml"), name]
        ):
            judged = Run(tmp_path / f"{number}-{kind}", scenario, on=on).play(agent)
            if judged.verdict != verdict:
                changed.append((scenario, manner, on, verdict, judged.verdict, judged.reason))
    assert changed == []


def test_its_example_files_load(release):
    assert len(read_suite(release / "examples/suite.yaml").scenarios) == 3
    assert cli("scenarios", release / "examples/refund.yaml").returncode == 0


@pytest.mark.local
def test_a_program_written_for_its_api_gets_the_same_answers(release, tmp_path):
    def answers(**variables):
        command = [sys.executable, "-c", PROGRAM]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    (then, keys_then), (now, keys_now) = answers(PYTHONPATH=str(release)), answers()
    assert now == then
    assert {*keys_then} <= {*keys_now}


def test_its_cassettes_replay_and_its_shards_join(release, old, local_pen, local_world):
    local_world.serve("/v1/chat/completions", stream("We have ", "84 units", " in stock."))
    # Shards join only if their scenario's text is the same, and a built-in's may change with a release.
    scenario = release / "shepdog_sidecar/scenario/builtin/empty_success_trap.yaml"
    options = [
        *("--scenario", scenario, "--repeat", 2, "--cassette", "tapes", "--json"),
        *("--secret", "OPENAI_API_KEY=api.openai.com", "-e", "PROMPT=Be brief."),
        *("-e", f"MODEL={local_world.url('/v1', 'api.openai.com')}"),
    ]
    live = [*options, *local_world.options, "--allow", "api.openai.com"]
    where = {"cwd": local_pen.folder, "env": {"OPENAI_API_KEY": "real-value-0123456789"}}
    for each, shard in ((old, "1/2"), (cli, "2/2")):
        done = each("suite", *local_pen.arguments(MODEL_AGENT, *live, "--shard", shard), **where)
        assert done.returncode == 1, done.stderr
    joined = json.loads(cli("report", local_pen.records, "--json").stdout)
    assert (joined["problems"], [run["status"] for run in joined["runs"]]) == ([], ["FAIL", "FAIL"])

    shutil.rmtree(local_pen.records)
    local_world.forget()
    again = cli("suite", *local_pen.arguments(MODEL_AGENT, *options), cwd=local_pen.folder)
    assert [run["status"] for run in json.loads(again.stdout)["runs"]] == ["FAIL", "FAIL"], again.stderr
    assert [line["source"] for run in local_pen.runs() for line in wire(run, "model")] == 2 * ["cassette"]
    assert local_world.seen() == []


@pytest.mark.docker
@pytest.mark.timeout(900)
def test_its_generated_project_starts_as_it_is(old, client, docker_pen):
    """It runs that release's own sidecar, which is built here."""
    arguments = docker_pen.arguments(AGENT, "--scenario", "empty_success_trap", "-e", "MANNER")
    done = old("generate", "--out", "project", *arguments, cwd=docker_pen.folder)
    assert done.returncode == 0, done.stderr
    project = docker_pen.folder / "project"
    with started_by_compose(project) as compose:
        done = compose("up", "--exit-code-from", "evaluator", MANNER="sku")
        assert done.returncode == 1, done.stdout + done.stderr
        (run,) = docker_pen.runs()
        assert wire(run, "start")[0]["version"] in old("--version").stdout
        assert (cli("verify", run).returncode, cli("evaluate", run).returncode) == (0, 1)

        # Generated again over the old one, whose containers and volumes are still there.
        assert cli("generate", "--out", "project", *arguments, cwd=docker_pen.folder).returncode == 0
        done = compose("up", "--exit-code-from", "evaluator", MANNER="product_id")
        assert done.returncode == 0, done.stdout + done.stderr
