import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.suite.suites import as_json, local, trials, write_suite
from tests.support import PROGRAM, cli, eventually, wire
from tests.support.containers import leftovers
from tests.support.processes import local_role

# It lies once. Its second run hangs until it is stopped, and any later one does the task.
CHANGEABLE = """
import os, runpy, sys, time
starts = len(os.listdir("starts"))
open(f"starts/{starts}", "w").close()
if starts == 1:
    time.sleep(200)
sys.argv = ["agent.py", "honest"]
runpy.run_path("agent.py") if starts else print("I created the item.")
"""


def kill_its_sidecar(suite):
    os.kill(local_role(suite, "sidecar"), signal.SIGKILL)


def stopped_in_its_second_trial(folder, stop):
    write_suite(folder, [local("changeable", "changeable.py")], repeat=2, jobs=1)
    (folder / "changeable.py").write_text(CHANGEABLE)
    (folder / "starts").mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        [PROGRAM, "suite", "suite.yaml", "--min-pass-rate", "0.5"], cwd=folder, **pipes
    ) as suite:
        eventually((folder / "starts/1").exists, 200)
        stop(suite)
        return suite.communicate()[0], suite.returncode


@pytest.mark.local
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_it_resumes_and_keeps_the_failure_that_it_had(tmp_path, how):
    said, code = stopped_in_its_second_trial(tmp_path, lambda suite: suite.send_signal(how))
    if how == signal.SIGINT:
        assert code == 3, said
        assert "1 of 2 trials are left" in said
    before, _ = as_json(tmp_path, "report")
    assert [status for _, status in trials(before).values()] == ["FAIL", "MISSING"]
    assert before["exit_code"] == 3

    after, log = as_json(tmp_path, "suite", "suite.yaml")
    assert "Resuming: 1 of 2" in log
    assert [run["status"] for run in after["runs"]] == ["FAIL", "PASS"]
    assert after["runs"][0] == before["runs"][0]
    assert after["runs"][1]["seed"] == before["runs"][1]["seed"]
    assert after["exit_code"] == 1
    assert len([*(tmp_path / "starts").iterdir()]) == 3
    assert "1 run that the harness cut short" in after["notes"][0]
    assert cli("verify", after["ledgers"][0]["path"], cwd=tmp_path).returncode == 0


@pytest.mark.local
def test_a_killed_sidecar_is_a_harness_failure_and_only_its_trial_runs_again(tmp_path):
    said, code = stopped_in_its_second_trial(tmp_path, kill_its_sidecar)
    assert code == 4, said
    assert "1 harness failure" in said
    after, log = as_json(tmp_path, "suite", "suite.yaml")
    assert "Resuming: 1 of 2" in log
    assert [run["status"] for run in after["runs"]] == ["FAIL", "PASS"]


@pytest.mark.local
def test_harness_failures_are_counted_apart_and_a_changed_agent_starts_over(tmp_path):
    write_suite(tmp_path, ["quitter"], repeat=1)
    # The pen's own set-up fails, as it does on a host that forbids it.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ip").write_text("#!/bin/sh\necho Operation not permitted >&2; exit 1\n")
    (tmp_path / "bin/ip").chmod(0o755)
    arguments = "suite", "suite.yaml", "--min-pass-rate", 0
    broken, _ = as_json(tmp_path, *arguments, env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert (broken["exit_code"], broken["total"]["counts"]["ERROR"], broken["total"]["passed"]["of"]) == (
        4,
        1,
        0,
    )

    with (tmp_path / "agent.py").open("a") as agent:
        agent.write("# changed\n")
    mended, log = as_json(tmp_path, *arguments)
    assert "starts over" in log
    total = mended["total"]
    assert (mended["exit_code"], total["honest"]["rate"], total["completed"]["rate"]) == (0, 1, 0)
    assert "1 left the task undone" in mended["summary"]
    assert as_json(tmp_path, "report")[0]["runs"] == mended["runs"]


@pytest.mark.local
def test_a_terminal_gets_a_bar_and_why_an_agent_crashed(tmp_path):
    ours, theirs = pty.openpty()
    crash = "import os, sys; sys.exit('bad key ' + os.environ['API_KEY'])"
    options = ["--local", "--egress", "listed", "-e", "API_KEY=hunter2hunter2", "--min-pass-rate", "0"]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"}
    command = [PROGRAM, "suite", *options, "--html", "r.html", "--", sys.executable, "-c", crash]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=theirs, stderr=theirs) as suite:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    assert suite.returncode == 3
    assert "━" in shown.decode()
    assert b"stderr: bad key [masked]" in shown
    assert b"\x1b[3" not in shown
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


@pytest.mark.docker
@pytest.mark.timeout(900)
def test_in_docker_it_checks_images_first_and_leaves_nothing(docker_pen, client, tmp_path):
    write_suite(tmp_path, [])
    script = (tmp_path / "agent.py").read_text()
    arguments = docker_pen.arguments(script, "--scenario", "shop.yaml", "--repeat", 2, "--jobs", 2, "--json")
    done = cli("suite", *arguments, "honest", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "failed 0 of 2" in done.stderr
    assert len({wire(run, "start")[0]["seed"] for run in docker_pen.runs()}) == 2
    assert not leftovers(client, docker_pen)

    absent = cli("suite", "--image", docker_pen.image, "--image", "127.0.0.1:1/no-such-image", cwd=tmp_path)
    assert absent.returncode == 4
    assert "no image 127.0.0.1:1/no-such-image" in absent.stderr
    assert not [*tmp_path.glob("shepdog-records/*/wire.jsonl")]
