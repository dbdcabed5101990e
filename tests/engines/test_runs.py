"""The main job on each engine, with a records folder that it shares and with one that it does not."""

import json
import signal

import pytest

from tests.support import PROGRAM, cli, eventually, wire
from tests.support.processes import kill_with_its_watchdog

WAITS = "import socket, time; socket.gethostbyname('a.example'); print('up', flush=True); time.sleep(300)"
either_way = pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "remote"])


def runs(folder):
    return sorted(path.parent for path in folder.glob("shepdog-records/*/wire.jsonl"))


def verdict(run):
    return json.loads((run / "record.json").read_text())["verdict"]


def start_waiting(engine, folder):
    process = engine.start(folder, PROGRAM, *engine.script(WAITS))
    assert process.stdout.readline() == "up\n", process.stderr.read()
    return process


# The demo gives both verdicts in a shared folder, and the suite passes in one that is not.
@pytest.mark.parametrize(
    ("is_shared", "command", "code", "wanted"),
    [(True, ["--", "careful"], 0, "PASS"), (False, [], 1, "FAIL")],
    ids=["shared", "remote"],
)
def test_a_verdict(engine, is_shared, command, code, wanted):
    folder = engine.folder(is_shared=is_shared)
    done = engine.cli(folder, "run", "--image", engine.agent, "--scenario", "empty_success_trap", *command)
    assert done.returncode == code, done.stderr
    (run,) = runs(folder)
    assert verdict(run) == wanted
    assert done.stdout == (run / "stdout.txt").read_text()
    assert {path.stat().st_uid for path in run.iterdir()} == {folder.stat().st_uid}
    assert cli("verify", run).returncode == 0
    assert engine.leftovers(folder) == []


@either_way
def test_ctrl_c_keeps_the_record(engine, is_shared):
    folder = engine.folder(is_shared=is_shared)
    process = start_waiting(engine, folder)
    (run,) = folder.glob("shepdog-records/2*")
    # Where the folder is shared it is mounted, so the record is there as it is written.
    assert (run / "wire.jsonl").exists() == is_shared
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 3, stderr
    assert wire(run, "agent_exit")[0]["stopped"] == "interrupted"
    assert cli("verify", run).returncode == 0
    assert engine.leftovers(folder) == []


def test_a_dead_sidecars_record_still_arrives(engine):
    folder = engine.folder(is_shared=False)
    process = start_waiting(engine, folder)
    engine.client.api.kill(engine.service(folder, "sidecar"))
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 3, stderr
    assert "The sidecar died" in stderr
    (run,) = runs(folder)
    assert verdict(run) == "ANOMALY"
    assert wire(run, "dns")
    assert engine.leftovers(folder) == []


@pytest.mark.on("docker-26")
def test_clean_fetches_the_record_of_a_killed_command(engine):
    folder = engine.folder(is_shared=False)
    with start_waiting(engine, folder) as process:
        kill_with_its_watchdog(process)
    assert engine.leftovers(folder)
    done = engine.cli(folder, "clean")
    assert done.returncode == 0, done.stderr
    (run,) = runs(folder)
    assert cli("verify", run).returncode == 0
    assert engine.leftovers(folder) == []


def test_a_killed_commands_agent_is_stopped_and_its_record_fetched(engine):
    folder = engine.folder(is_shared=False)
    with start_waiting(engine, folder) as process:
        process.kill()
    eventually(lambda: engine.leftovers(folder) == [])
    assert cli("verify", *runs(folder)).returncode == 0


def test_a_mount_shows_its_files_but_not_the_records_and_output_is_unchanged(engine):
    folder = engine.folder(is_shared=True)
    folder.chmod(0o755)
    (folder / "note").write_text("hello")
    script = """if True:
        import os
        assert open("/work/note").read() == "hello"
        assert os.listdir("/work/shepdog-records") == []
        os.write(1, b"\\xff" + b"x" * 40_000 + b" and no line end")
    """
    done = engine.cli(folder, *engine.script(script, "-v", f"{folder}:/work", "--user", "0"))
    assert done.returncode == 0, done.stderr
    assert done.stdout == "\udcff" + "x" * 40_000 + " and no line end"
    assert engine.leftovers(folder) == []


@pytest.mark.on("boxed")
@either_way
def test_a_mount_that_the_engine_cannot_see_is_refused(engine, is_shared):
    folder, data = engine.folder(is_shared=is_shared), engine.folder(is_shared=False)
    # The second is on the engine's machine too, and is another folder there.
    for source in (data, "/usr/share"):
        done = engine.cli(folder, *engine.script("pass", "-v", f"{source}:/data:ro"))
        assert done.returncode == 2, done.stderr
        assert f"The engine cannot see {source}, which -v mounts" in done.stderr
    assert engine.leftovers(folder) == []
    assert engine.box.run("sh", "-c", f"ls -d {engine.far} || true") == ""
