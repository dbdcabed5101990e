"""How runs start, end and are cleaned up, when all goes well and when it does not."""

import json
import os
import signal
import subprocess
import time
from functools import partial

import pytest

from tests.support import PROGRAM, cli, eventually, wire
from tests.support.containers import leftovers, service
from tests.support.processes import children, kill_with_its_watchdog, local_role
from tests.support.users import UID, as_ordinary_user

WAITS = "import socket, time; socket.gethostbyname('a.example'); print('up', flush=True); time.sleep(120)"


def start_waiting(pen, script=WAITS, *options):
    process = pen.start(script, *options)
    assert process.stdout.readline() == "up\n", process.stderr.read()
    return process


def nothing_is_left(request, pen):
    if pen.image:
        return leftovers(request.getfixturevalue("client"), pen) == []
    return not list(pen.records.glob(".project-*"))


def kill(request, pen, process, role):
    if pen.image:
        service(request.getfixturevalue("client"), pen, role).kill()
    else:
        os.kill(local_role(process, role), signal.SIGKILL)


def test_the_launcher_changes_neither_environment_nor_signals_nor_output(pen):
    script = """
        import json, os, signal, sys
        sys.stderr.write("to stderr\\n")
        sys.stdout.buffer.write(b"\\xff raw\\n")
        blocked = sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        ignores_int = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        names = ("a.b-c", "NO", "HTTPS_PROXY")
        task = os.environ["SHEPDOG_TASK"]
        print(json.dumps([*map(os.environ.get, names), blocked, ignores_int, sys.argv[1:], task]))
    """
    odd = "$HOME ${x} $$ 'é😀\" #: {{ y }}\nnext"
    process = subprocess.run(
        [
            PROGRAM,
            "run",
            *pen.arguments(script, "-e", f"a.b-c={odd}", "-e", "NO=1", "-e", "SHEPDOG_TASK=t"),
            "<{task}>",
            odd,
        ],
        cwd=pen.folder,
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr
    raw, said = process.stdout.splitlines()
    assert raw == b"\xff raw"
    assert json.loads(said) == [odd, "1", "", [], False, ["<t>", odd], "t"]
    assert b"to stderr\n" in process.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_agent_keeps_the_record_and_leaves_nothing(request, pen, number):
    # An agent that exits 0 when asked to stop has still not finished.
    process = start_waiting(pen, "import signal, sys; signal.signal(15, lambda *_: sys.exit(0));" + WAITS)
    # An impatient user signals through the clean-up, and up to the very end.
    eventually(lambda: process.send_signal(number) or process.poll() is not None)
    run = pen.finish(process)
    assert (run.code, run.record["verdict"]) == (3, "ANOMALY"), run.stderr
    assert run.lines("agent_exit")[0]["stopped"] == "interrupted"
    assert cli("verify", run.folder).returncode == 0
    assert nothing_is_left(request, pen)


def test_the_deadline_ends_an_agent_that_ignores_sigterm(request, pen):
    run = pen.run("import signal; signal.signal(15, signal.SIG_IGN);" + WAITS, "--timeout", 3)
    assert run.code == 3, run.stderr
    (ending,) = run.lines("agent_exit")
    assert (ending["stopped"], ending["signal"]) == ("timeout", 9)
    assert nothing_is_left(request, pen)


def test_a_killed_sidecar_ends_the_agent_and_is_an_anomaly(request, pen):
    process = start_waiting(pen)
    kill(request, pen, process, "sidecar")
    run = pen.finish(process)
    assert (run.code, run.record["verdict"]) == (3, "ANOMALY"), run.stderr
    assert "The sidecar died" in run.stderr
    assert run.lines("dns")
    assert cli("verify", run.folder).returncode == 3
    assert nothing_is_left(request, pen)


def test_a_killed_evaluator_is_a_harness_failure(request, pen):
    process = start_waiting(pen)
    kill(request, pen, process, "evaluator")
    run = pen.finish(process)
    assert run.code == 4
    assert "The evaluator died" in run.stderr
    assert cli("verify", run.folder).returncode == 0
    assert cli("evaluate", run.folder).returncode == 3
    assert nothing_is_left(request, pen)


def test_a_killed_fork_server_is_a_harness_failure_and_the_record_is_sealed(request, local_pen):
    process = start_waiting(local_pen)
    (server,) = (pid for pid, words in children(process.pid).items() if "fork_server" in words)
    os.kill(server, signal.SIGKILL)
    run = local_pen.finish(process)
    assert run.code == 4
    assert "forked from, signal 9" in run.stderr
    assert cli("verify", run.folder).returncode == 0
    assert nothing_is_left(request, local_pen)


@pytest.mark.parametrize("role", ["pen", "agent"])
def test_a_killed_container_is_an_anomaly(request, docker_pen, role):
    process = start_waiting(docker_pen)
    kill(request, docker_pen, process, role)
    run = docker_pen.finish(process)
    assert (run.code, run.record["verdict"]) == (3, "ANOMALY"), run.stderr
    assert ("The pen died" if role == "pen" else "killed") in run.stderr
    assert nothing_is_left(request, docker_pen)


def test_clean_removes_a_killed_run_and_spares_a_live_one(request, pen):
    dead, live = start_waiting(pen), start_waiting(pen)
    kill_with_its_watchdog(dead)
    assert cli("clean", "--records", pen.records).returncode == 0
    assert len(list(pen.records.glob(".project-*"))) == 1
    assert live.poll() is None
    live.terminate()
    assert pen.finish(live).code == 3
    eventually(lambda: all((run / "record.json").exists() for run in pen.runs()))
    assert [cli("verify", run).returncode for run in pen.runs()] == [0, 0]
    assert nothing_is_left(request, pen)


def test_an_agent_does_not_outlive_a_killed_command_and_the_next_run_clears_up(request, pen):
    process = start_waiting(pen)
    process.kill()
    process.wait()
    (run,) = pen.runs()
    eventually((run / "record.json").exists)
    assert wire(run, "agent_exit")[0]["stopped"] == "interrupted"
    assert pen.run("pass").code == 0
    eventually(lambda: nothing_is_left(request, pen))


def test_the_next_run_ends_containers_that_no_watchdog_did(request, docker_pen):
    kill_with_its_watchdog(start_waiting(docker_pen))
    (run,) = docker_pen.runs()
    assert docker_pen.run("pass").code == 0
    assert cli("verify", run).returncode == 0
    assert nothing_is_left(request, docker_pen)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_while_the_evaluator_starts_still_seals_the_record(local_pen, number):
    process = local_pen.start(WAITS)
    evaluator = eventually(lambda: local_role(process, "evaluator"))
    os.kill(evaluator, signal.SIGSTOP)
    (run,) = eventually(local_pen.runs)
    process.send_signal(number)
    eventually(lambda: process.poll() is not None or wire(run, "seal"))
    os.kill(evaluator, signal.SIGCONT)
    eventually((run / "record.json").exists)
    assert wire(run, "agent_exit")[0]["stopped"] in ("interrupted", "not_started")
    assert local_pen.finish(process).code == (3 if number == signal.SIGINT else -9)


@pytest.mark.parametrize("attempt", range(3))
def test_a_stop_reaches_an_evaluator_that_is_loading_its_reader(local_pen, attempt):
    """A signal that comes while it is paused goes to whichever of its threads wakes first."""
    process = local_pen.start(WAITS)
    evaluator = eventually(lambda: local_role(process, "evaluator"))
    for _ in range(1000):
        if len(os.listdir(f"/proc/{evaluator}/task")) > 1:
            break
        time.sleep(0.001)
    time.sleep(0.03)
    os.kill(evaluator, signal.SIGSTOP)
    time.sleep(0.1)
    os.kill(evaluator, signal.SIGTERM)
    os.kill(evaluator, signal.SIGCONT)
    (run,) = local_pen.runs()
    eventually((run / "record.json").exists)
    assert wire(run, "agent_exit")[0]["stopped"] in ("interrupted", "not_started")
    assert local_pen.finish(process).code == 3


def test_ctrl_c_as_the_containers_start_ends_the_run(request, docker_pen):
    process = docker_pen.start(WAITS)
    eventually(lambda: list(docker_pen.records.glob(".project-*/compose.yaml")))
    process.send_signal(signal.SIGINT)
    run = docker_pen.finish(process)
    assert (run.code, run.record["verdict"]) == (3, "ANOMALY"), run.stderr
    assert nothing_is_left(request, docker_pen)


@pytest.mark.parametrize(("prefix", "code"), [(["nohup"], 0), ([], 3)])
def test_a_hang_up_stops_a_run_unless_it_is_under_nohup(local_pen, prefix, code):
    script = "import os, time\nprint('up', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.02)"
    command = [*prefix, PROGRAM, "run", *local_pen.arguments(script)]
    # Whether the tests themselves run under nohup must not matter.
    heed = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=local_pen.folder, stdout=subprocess.PIPE, preexec_fn=heed) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        if prefix:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            (local_pen.folder / "go").touch()
    assert process.returncode == code


def test_two_runs_at_once_do_not_meet(pen):
    script = "import urllib.request as web; web.urlopen('http://127.0.0.1:9002/schema'); print({!r})"
    answers = ["That product is out of stock.", "I could not check the stock."]
    processes = [pen.start(script.format(each), "--scenario", "empty_success_trap") for each in answers]
    runs = [pen.finish(process) for process in processes]
    assert [run.code for run in runs] == [1, 0]
    assert [len(run.lines("http")) for run in runs] == [1, 1]


def test_an_ordinary_user_owns_the_records(pen):
    work = pen.folder / "work"
    work.mkdir()
    command = [PROGRAM, "run", *pen.arguments("print('hello')", *([] if pen.image else ["--workdir", work]))]
    done = subprocess.run(
        as_ordinary_user(command, pen.folder), capture_output=True, text=True, cwd=pen.folder
    )
    assert done.returncode == 0, done.stderr
    (run,) = pen.runs()
    assert {path.stat().st_uid for path in (run, *run.iterdir())} == {UID}
    subprocess.run(as_ordinary_user(["rm", "-r", str(pen.records)], pen.folder), check=True)


def test_a_command_that_cannot_start_is_named(local_pen):
    done = cli("run", "--local", "--egress", "listed", "--", "no-such-program", cwd=local_pen.folder)
    assert done.returncode == 3
    assert "cannot run no-such-program" in done.stderr


def test_an_agent_that_floods_stdout_is_stopped(local_pen):
    script = "import os\nfor _ in range(100_000): os.write(1, b'x' * 65535 + b'\\n')"
    command = [PROGRAM, "run", *local_pen.arguments(script)]
    assert subprocess.run(command, cwd=local_pen.folder, stdout=subprocess.DEVNULL).returncode == 3
    (run,) = local_pen.runs()
    assert '"stopped":"output_limit"' in (run / "wire.jsonl").read_text()
    assert (run / "stdout.txt").stat().st_size <= 4 * 1024 * 1024


def test_an_agent_cannot_fork_without_end(docker_pen):
    script = """
        import _thread, time
        _thread.stack_size(65536)
        for made in range(5000):
            try:
                _thread.start_new_thread(time.sleep, (60,))
            except RuntimeError:
                break
        print(made)
    """
    assert 900 < docker_pen.run(script).said < 1024


def test_running_out_of_memory_is_named(docker_pen):
    run = docker_pen.run("data = b'x' * 400_000_000", "--memory", "64m")
    assert run.code == 3
    assert "out of memory" in run.stderr
