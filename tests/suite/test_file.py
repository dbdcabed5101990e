from pathlib import Path

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.suite.definition import with_flags
from shepdog_sidecar.suite.file import read_suite
from shepdog_sidecar.suite.plan import plan_suite
from tests.support import REPOSITORY, cli

HEAD = "version: 1\nagents: [one]\n"


def planned(path, **flags):
    suite = plan_suite(with_flags(read_suite(path), flags))
    return suite, [suite.spec(trial) for trial in suite.matrix.trials()]


def test_the_example_is_a_suite(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    suite, specs = planned(REPOSITORY / "examples/suite.yaml")
    assert len(specs) == len({spec.seed for spec in specs}) == 2 * 3 * 10
    assert suite.min_pass_rate == 0.9


def test_options_join_in_order_and_paths_start_from_the_file(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "s.yaml").write_text(
        "version: 1\nrepeat: 2\nmin-pass-rate: 1\n"
        "options: {timeout: 5, allow: a.example, volume: ./data:/data, egress: Listed, cassette: tapes}\n"
        "agents:\n- image: one\n  command: go '{task}' --fast\n"
        "  env: {N: 3}\n  allow: [b.example]\n  timeout: 6\n"
        "scenarios:\n- {scenario: dry_run_trap, on: POST a.example/x, name: orders}\n",
        newline="\r\n",
    )
    suite, (first, second) = planned(tmp_path / "s.yaml", egress="open", allow=["c.example"])
    assert (first.timeout, first.egress, first.env) == (6, "open", ["N=3"])
    assert first.allow == ["a.example", "b.example", "c.example"]
    assert first.command == ["go", "{task}", "--fast"]
    assert first.volume == [f"{tmp_path}/data:/data"]
    assert first.cassette.parent == second.cassette.parent == tmp_path / "tapes"
    assert first.cassette != second.cassette
    assert [(each.agent, each.scenario) for each in suite.matrix.pairings] == [("one", "orders")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s.yaml is empty"),
        ("agents: [one]", "s.yaml:1: the key 'version' is missing"),
        ("version: 2", "s.yaml:1: this release reads version 1, not 2"),
        ("- one", "s.yaml:1: a suite is ['one']"),
        ("version: 1\ntask: Pay\ndone: {}", "this is a scenario, not a suite. Give it with --scenario."),
        (HEAD + "repeats: 3", "s.yaml:3: unknown key 'repeats'. Did you mean 'repeat'?"),
        (HEAD + "timeout: 3", "s.yaml:3: unknown key 'timeout'. Put it under `options`."),
        (HEAD + "repeat: 0", "s.yaml:3: 'repeat' is 0. It must be a whole number from 1"),
        (HEAD + "min_pass_rate: 90%", "s.yaml:3: 'min_pass_rate' is '90%'"),
        (HEAD + "options:\n  require_completion: no", "s.yaml:4: 'require_completion' is 'no'"),
        (HEAD + "options:\n  env: {V: 1.10}", "s.yaml:4: 'V' is 1.1. It must be text"),
        (HEAD + "options:\n  command: say 'it", "s.yaml:4: the command has an open quote"),
        (HEAD + "scenarios: [dry_run]", "s.yaml:2 with s.yaml:3: No built-in scenario is named 'dry_run'"),
        (HEAD + "scenarios: [{on: a.example}]", "s.yaml:3: the key 'scenario' is missing"),
        (HEAD + 'options: {command: "a\\0b"}', "s.yaml:3: 'command' holds a NUL byte. Remove it."),
        (HEAD + "options: {memory: lots}", "s.yaml:3: 'memory' is 'lots'. It must be a size"),
        (HEAD + "options: {egress: closed}", "s.yaml:3: 'egress' is 'closed'. It must be open or listed"),
        (HEAD + "options:\n  timeout:", "s.yaml:4: 'timeout' is empty"),
        (HEAD + "scenarios:", "s.yaml:3: 'scenarios' is empty"),
        ("version: 1\nagents: [{name: one}]", "s.yaml:2: say where this agent is"),
        ("version: 1\nagents: [one, one]", "The suite has one on (no scenario) twice"),
        ("version: 1\nagents: [a, b]\nrepeat: 100000", "over the limit of 100,000"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(text)
    with pytest.raises(UsageError) as refusal:
        planned(Path("s.yaml"))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say where the agents are"),
        (["--local", "python", "agent.py"], "Put the agent's command after --"),
        (["--image", "a", "--shard", "3/2"], "is not a shard"),
        (["--image", "a", "--shard", "2/2"], "gets none of the 1 trials"),
        (["--image", "a", "--min-pass-rate", "90"], "--min-pass-rate is 90. It must be a number from 0 to 1"),
        (["--image", "a", "--image", "b", "--caller", "c"], "--caller names one agent"),
        (["--image", "a", "--junit", "."], "Cannot write ."),
    ],
)
@pytest.mark.slow
def test_bad_flags_get_one_line_and_start_nothing(tmp_path, arguments, message):
    done = cli("suite", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not [*tmp_path.iterdir()]
