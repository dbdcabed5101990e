"""One declaration serves the command line, a suite file, the Python API and command.txt."""

import shlex
from pathlib import Path

import pytest
import typer
import yaml

from shepdog_sidecar import UsageError, run_agent
from shepdog_sidecar.cli.app import build_app
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.runtime.arguments import argument_keys
from shepdog_sidecar.runtime.command_line import command_text
from shepdog_sidecar.runtime.environment import read_variables
from shepdog_sidecar.spec import OPTIONS, RunSpec
from shepdog_sidecar.suite.file import read_suite
from tests.support import cli

RUN = typer.main.get_command(build_app()).commands["run"]
SET_BY_THE_SUITE = {"seed", "caller", "records", "image", "scenario"}


def typed(words):
    values = RUN.make_context("run", words).params
    return RunSpec(**{name: values[name] for name in OPTIONS})


def from_file(folder, name, value):
    (folder / "s.yaml").write_text(yaml.safe_dump({"version": 1, "options": {name: value}}))
    return read_suite(folder / "s.yaml").options[name]


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_refuses_a_nul_a_huge_number_and_another_type(name, tmp_path):
    option = OPTIONS[name]
    for bad in ("a\0b", "\ud800", 10**5000, object()):
        with pytest.raises(UsageError, match=rf"^{name} (is|holds) .*\. \w.*\.$"):
            run_agent(**{name: [bad] if option.is_list else bad})
    if name not in SET_BY_THE_SUITE:
        with pytest.raises(UsageError, match=rf"s.yaml:\d: '{name}' (is|holds) "):
            from_file(tmp_path, name, "a\0b")


def test_the_stored_command_gives_the_same_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = typed(
        shlex.split(
            "--image a --scenario s.yaml --on a.example --on b.example --require-completion --reader Small"
            " --answer-from json:data.reply --cassette c -e A=1 -e B --env-file e -v ./d:/d -v cache:/c"
            " --entrypoint '' --read-only --timeout 0.5 --max-requests 0 --egress LISTED"
            " -- go '{task}' --on x"
        )
    )
    assert (spec.egress, spec.timeout, spec.max_requests, spec.cassette) == ("listed", 0.5, 0, Path("c"))
    text = command_text(spec, read_variables(spec.env, []), Masker())
    assert typed(shlex.split(text)[2:]) == spec


def test_the_stored_command_holds_no_path_of_this_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {"scenario": tmp_path / "s.yaml", "cassette": tmp_path / "c", "volume": [f"{tmp_path}/d:/d:ro"]}
    text = command_text(RunSpec("a", **paths), {}, Masker())
    assert text == "shepdog-sidecar run --image a --scenario s.yaml --cassette c --volume ./d:/d:ro\n"


def test_help_starts_with_the_few_options_that_most_need():
    first, rest = cli("run", "--help").stdout.split("\nOptions:\n")[1].split("\n\n", 1)
    flags = [word for word in first.split() if word.startswith("--")]
    assert flags == ["--image", "--local", "--scenario", "--on", "--env", "--secret", "--json", "--help"]
    assert "Limits:\n  --timeout" in rest


@pytest.mark.parametrize(
    "command",
    [
        "agent --api-key hunter2hunter2",
        "agent --db-password=hunter2hunter2",
        "env GITHUB_TOKEN=hunter2hunter2 agent",
        "curl -H 'Authorization: Bearer hunter2hunter2'",
        "curl -H 'X-Api-Key: hunter2hunter2'",
        """sh -c 'cd app; agent --token "hunter2hunter2"; echo done'""",
    ],
)
def test_a_key_among_the_arguments_is_found(command):
    assert argument_keys(shlex.split(command)) == ["hunter2hunter2"]


@pytest.mark.parametrize(
    "command",
    [
        "agent --sort-key created_at --idempotency-key order-12345 --max-tokens 10000000",
        "agent --token-file secrets/token --password /run/secrets/db --api-key OPENAI_API_KEY",
        "agent --token --verbose --api-key shepdog-KEY-placeholder --secret '{task}'",
        """sh -c 'agent --api-key "$OPENAI_API_KEY"'""",
        """python -c 'api_key=os.environ["KEY"]'""",
    ],
)
def test_what_is_no_key_is_left_alone(command):
    assert argument_keys(shlex.split(command)) == []


@pytest.mark.local
def test_a_key_among_the_arguments_is_in_no_file_and_no_report(tmp_path):
    script = 'echo "I sent the email with $2."'
    agent = "sh", "-c", script, "agent", "--api-key", "hunter2hunter2", "--password", "tiny1"
    options = "--local", "--egress", "listed", "--scenario", "dry_run_trap", "--json"
    files = "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"
    done = cli("suite", *options, *files, "--", *agent, cwd=tmp_path)
    assert "--api-key '[masked]'" in done.stdout, done.stderr
    stored = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    for text in (done.stdout, done.stderr, *stored):
        assert "hunter2" not in text
        assert "tiny1" not in text
