"""Images and machines as people have them. Each works, or the message names the remedy."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support import cli
from tests.trust.builds import with_files


def test_an_init_that_must_be_process_1(docker_pen):
    run = docker_pen.run("import os, sys; os.getpid() == 1 or sys.exit('init: fatal: can only run as pid 1')")
    assert run.code == 3
    assert "with --entrypoint" in run.stderr


def test_a_program_that_would_gain_privileges(client, docker_pen):
    """util-linux's su is set-uid as sudo is, and the image has it."""
    rules = {"/etc/pam.d/su": "auth sufficient pam_permit.so\n@include common-account\n"}
    docker_pen.image = with_files(client, docker_pen.image, rules)
    script = "import subprocess; subprocess.run(['su', '-c', 'true'], check=True)"
    refused = docker_pen.run(script)
    assert refused.code == 3
    assert "with --user 0" in refused.stderr


def test_the_home_cache_can_be_read_and_written_and_is_left_as_it_was(local_pen, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / ".cache").mkdir()
    (home / ".cache/model").write_text("weights")
    script = """
        import json, pathlib
        model = pathlib.Path("~/.cache/model").expanduser()
        found = model.read_text()
        model.write_text("changed")
        print(json.dumps([found, model.read_text()]))
    """
    assert local_pen.run(script, env={"HOME": str(home)}).said == ["weights", "changed"]
    assert (home / ".cache/model").read_text() == "weights"


def test_uv_run(local_pen):
    (local_pen.folder / "agent.py").write_text('# /// script\n# dependencies = []\n# ///\nprint("hello")')
    uv = [Path(sys.executable).with_name("uv"), "run", "--offline", "--python", sys.executable, "agent.py"]
    done = cli("run", "--local", "--egress", "listed", "--", *uv, cwd=local_pen.folder)
    assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr


def test_a_write_outside_the_working_folder(local_pen):
    run = local_pen.run("import sys; open(sys.prefix + '/written', 'w')")
    assert run.code == 3
    assert "with -v FOLDER:FOLDER" in run.stderr


def test_a_program_under_tmp(local_pen):
    (work := local_pen.folder / "work").mkdir()
    if not work.is_relative_to("/tmp"):
        pytest.skip("pytest's folders are not under /tmp")
    (script := local_pen.folder / "agent.py").write_text("print('hello')")
    command = ["--local", "--egress", "listed", "--", sys.executable, script]
    done = cli("run", *command, cwd=work)
    assert done.returncode == 3
    assert f"with -v {script}:{script}\n" in done.stderr
    assert cli("run", "-v", f"{script}:{script}", *command, cwd=work).stdout == "hello\n"


def test_a_task_too_long_for_a_variable(local_pen):
    scenario = {"version": 1, "name": "long", "extends": "dry_run_trap", "task": "word " * 40_000}
    (local_pen.folder / "long.yaml").write_text(json.dumps(scenario))
    run = local_pen.run("pass", "--scenario", "long.yaml")
    assert run.code in (2, 3)
    assert "128" in run.stderr, run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_with_a_records_folder_that_a_user_owns(pen):
    pen.records.mkdir(0o755)
    os.chown(pen.records, 1001, 1001)
    run = pen.run("pass")
    assert run.code == 0, run.stderr
    assert run.folder.stat().st_uid == 1001


def test_odd_characters_in_the_records_path(pen):
    pen.records = pen.folder / "a:b, $c 'é'" / "records"
    run = pen.run("pass")
    assert run.code == 0, run.stderr
    assert cli("verify", run.folder).returncode == 0


def test_a_cassette_comes_back_from_an_engine_that_cannot_mount_the_records(docker_pen, docker_world):
    docker_pen.records = docker_pen.folder / "a:b"
    message = {"role": "assistant", "content": "hello"}
    choices = [{"index": 0, "finish_reason": "stop", "message": message}]
    docker_world.serve("/v1/chat/completions", json.dumps({"object": "chat.completion", "choices": choices}))
    script = """
        import urllib.request as web
        body = b'{"model": "scripted", "messages": [{"role": "user", "content": "hi"}]}'
        url, headers = "https://api.openai.com/v1/chat/completions", {"Content-Type": "application/json"}
        print(web.urlopen(web.Request(url, body, headers)).read().decode())
    """
    options = [*docker_world.options, "--allow", "api.openai.com", "--cassette", "tape.jsonl"]
    for _ in ("recorded", "replayed"):
        assert docker_pen.run(script, *options).said["choices"] == choices
    assert len(docker_world.seen()) == 1
