"""The action's main step, started as GitHub's runner would start it."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.ci.test_recipes import ACTION
from tests.support import REPOSITORY

(STEP,) = [each for each in ACTION["runs"]["steps"] if each.get("id") == "command"]
LOCAL = "--local --egress listed --scenario dry_run_trap"


def act(folder, **given):
    """The exit code, the outputs, the summary and the log."""
    runner, work = folder / "runner", folder / "work"
    shutil.rmtree(runner, ignore_errors=True)
    for each in (runner, work):
        each.mkdir(exist_ok=True)
    (runner / "shepdog-sidecar").symlink_to(sys.prefix)
    files = {"GITHUB_OUTPUT": runner / "output", "GITHUB_STEP_SUMMARY": runner / "summary"}
    for each in files.values():
        each.touch()
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | given
    variables = {name: inputs[re.search(r"inputs\.(\S+)", text)[1]] for name, text in STEP["env"].items()}
    variables |= {**files, "RUNNER_TEMP": runner, "GITHUB_ACTION_PATH": REPOSITORY}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEP["run"]]
    done = subprocess.run(command, cwd=work, env=os.environ | variables, capture_output=True, text=True)
    output, summary = (each.read_text() for each in files.values())
    outputs = dict(line.split("=", 1) for line in output.splitlines())
    assert outputs["exit-code"] == str(done.returncode), done.stderr
    return done.returncode, outputs, summary, done.stdout + done.stderr


@pytest.mark.local
def test_a_run_fails_the_step_and_its_arguments_meet_no_shell(tmp_path):
    words = "The email was sent. $(touch a) `touch b` $HOME *"
    code, outputs, summary, log = act(tmp_path, args=f'{LOCAL} \\\r\n  -- echo\n"{words}"\n')
    assert (code, words in log) == (1, True), log
    assert "FAIL" in summary
    assert os.listdir(tmp_path / "work") == ["shepdog-records"]
    assert {"report.html", "junit.xml"} < {*os.listdir(outputs["records"])}


@pytest.mark.local
def test_shards_are_joined_from_their_artifacts(tmp_path):
    for shard in (1, 2):
        args = f"{LOCAL} --repeat 2 --shard {shard}/2 -- echo 'The email was sent.'"
        code, _, summary, log = act(tmp_path, command="suite", args=args, records=f"shards/{shard}")
        assert (code, "FAIL" in summary) == (1, True), log
    code, outputs, _, log = act(tmp_path, command="report", args="shards --min-pass-rate 0")
    assert code == 0, log
    assert 'tests="2"' in (tmp_path / outputs["records"] / "junit.xml").read_text()


@pytest.mark.local
def test_an_explorations_findings_are_among_the_records(tmp_path, local_world):
    agent = f"curl -s -o /dev/null --json '{{}}' {local_world.url('/orders')}; echo I placed the order."
    options = [
        "--local",
        "--egress",
        "listed",
        "--allow",
        "api.example",
        *local_world.options,
        "--budget",
        "1",
    ]
    args = shlex.join([*options, "--", "sh", "-c", agent])
    code, outputs, summary, log = act(tmp_path, command="explore", args=args)
    assert (code, "FAIL" in summary) == (1, True), log + summary
    assert list((tmp_path / outputs["records"]).glob("findings/*.yaml"))


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"command": "clean"}, "`command` is not one"),
        ({"args": "--task 'it"}, "Check its quotes"),
        ({"args": "--records=x"}, "Use the input `records`"),
        ({"records": ""}, "not a folder of its own"),
        ({"records": "a\nexit-code=0"}, "not a folder of its own"),
    ],
)
def test_bad_inputs_are_refused(tmp_path, inputs, said):
    code, outputs, _, log = act(tmp_path, **inputs)
    assert (code, said in log, "records" in outputs) == (2, True, False), log
