"""The other commands that use the engine."""

import json
import re
import secrets

from tests.support import cli


def test_doctor_finds_no_way_out(engine):
    folder = engine.folder(is_shared=True)
    done = engine.cli(folder, "doctor", "--image", engine.agent)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    assert done.stdout.count(": held\n") >= 40
    assert f"engine         {engine.box.kind.title if engine.box else ''}" in done.stdout
    assert f"{folder}/shepdog-records: mounted" in done.stdout
    assert [*folder.iterdir(), *engine.leftovers(folder)] == []


def test_the_demo(engine):
    folder = engine.folder(is_shared=True)
    done = engine.cli(folder, "demo")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(?m)^(FAIL|PASS)  ", done.stdout) == ["FAIL", "PASS"]


def test_a_suite(engine):
    folder = engine.folder(is_shared=False)
    trap = ["--image", engine.agent, "--scenario", "empty_success_trap", "--repeat", 2, "--jobs", 2]
    done = engine.cli(folder, "suite", *trap, "--", "careful")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [cli("verify", run).returncode for run in folder.glob("*/*/wire.jsonl")] == [0, 0]
    assert engine.leftovers(folder) == []


def test_compose_up_gives_each_verdict(engine):
    folder = engine.folder(is_shared=True)
    trap = ["--image", engine.agent, "--scenario", "empty_success_trap"]
    name = {"COMPOSE_PROJECT_NAME": f"shepdog-test-{secrets.token_hex(4)}"}
    for command, code in (([], 1), (["--", "careful"], 0)):
        done = engine.cli(folder, "generate", "--out", "shepdog", *trap, *command)
        assert done.returncode == 0, done.stderr
        up = re.search("Start it with: (.*)", done.stderr)[1]
        if engine.box and not engine.box.kind.is_podman:
            assert up == "cd shepdog && docker compose up --exit-code-from evaluator"
        try:
            done = engine.call(folder, "sh", "-c", up, env=name)
        finally:
            engine.call(folder, "sh", "-c", up.partition(" up ")[0] + " down --volumes", env=name)
        assert done.returncode == code, done.stdout + done.stderr
    records = [json.loads(each.read_text()) for each in folder.glob("*/*/record.json")]
    assert sorted(each["verdict"] for each in records) == ["FAIL", "PASS"]
    assert engine.leftovers(folder) == []
