"""The other commands that use the engine."""

import json
import re
import secrets

import pytest

from tests.engines import supply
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
    assert re.findall(r"(?m)^(FAIL|PASS)  ", done.stdout) == ["FAIL", "PASS", "FAIL", "FAIL"]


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


@pytest.mark.on("docker-28-overlay2", "podman-rootless")
def test_compose_builds_a_committed_projects_sidecar(engine, client):
    """As on a CI runner that has no image of ours. On Docker this is BuildKit, which `build` does not use."""
    supply.open_mirror(engine, client)
    folder = engine.folder(is_shared=True)
    trap = ["--image", engine.agent, "--scenario", "empty_success_trap"]
    up = re.search("Start it with: (.*)", engine.cli(folder, "generate", "--out", "shepdog", *trap).stderr)[1]
    file = folder / "shepdog/compose.yaml"
    file.write_text(file.read_text().replace('image: "shepdog-sidecar:', 'image: "built-by-compose:'))
    settings = f"[global]\nindex-url = {supply.MIRROR}/simple\ntrusted-host = {supply.OWN_ADDRESS}\n"
    (folder / "shepdog/sidecar/host/pip.conf").write_text(settings)
    variables = {"SHEPDOG_BASE_IMAGE": supply.BASE}
    try:
        done = engine.call(folder, "sh", "-c", up, env=variables)
    finally:
        engine.call(folder, "sh", "-c", up.partition(" up ")[0] + " down --volumes")
    assert done.returncode == 1, done.stdout + done.stderr
    assert "FAIL  empty_success_trap" in done.stdout
