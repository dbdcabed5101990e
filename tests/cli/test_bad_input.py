"""Bad input gets one line, with its remedy and the contract's exit code, and starts nothing."""

import os
import subprocess

import pytest

from tests.support import PROGRAM, cli
from tests.support.users import as_ordinary_user

NO_ENGINE = {"DOCKER_HOST": "unix:///nowhere/docker.sock"}


def refused(done, code, *words):
    assert done.returncode == code, done.stderr
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    for word in words:
        assert word in line


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--scenario empty_sucess_trap", "empty_success_trap"),
        ("--scenario missing.yaml", "missing.yaml"),
        ("--local -- true", "either --image"),
        ("--on api.example", "--scenario"),
        ("--scenario dry_run_trap --on localhost:8000/send", "--allow localhost:8000"),
        ("--scenario dry_run_trap --on 127.0.0.1/send", "give the route its port"),
        ("--allow localhost:15301", "another port"),
        ("--allow https://api.example", "Leave out the scheme"),
        ("--passthrough api.example/v1", "host[:port]"),
        ("--secret NOT_SET_ANYWHERE=api.example", "Export NOT_SET_ANYWHERE"),
        ("--secret KEY", "NAME=HOST"),
        ("--timeout 0", "above 0"),
        ("--timeout nan", "above 0"),
        ("--cassette-ignore id", "needs --cassette"),
        ("--cassette c --cassette-ignore (id", "is not a pattern"),
        ("--memory lots", "512m"),
        ("--timeout soon", "--timeout is 'soon'. It must be a number of seconds"),
        ("--timeout", "requires an argument. See `shepdog-sidecar run --help`"),
        ("--timeuot 5", "--timeout"),
        ("--egress closed", "It must be open or listed"),
        ("--answer-from json:", "as in json:data.reply"),
        ("--max-requests -1", "a whole number from 0"),
        pytest.param("--seed " + "9" * 5000, "at most 100 digits", id="a huge seed"),
        ("--env-file missing.env", "Check the path"),
        ("-e =x", "NAME=VALUE"),
        ("--upstream-ca /dev/null", "PEM"),
        ("--signing-key /dev/null", "openssl genpkey"),
        ("--add-host api.example", "NAME:ADDRESS"),
        ("--records /dev/null/records", "--records"),
        ("-v /:/host", "-v '/:/host'"),
        ("-v /proc:/host", "opens the host"),
        ("-v ./missing:/data", "Create it first"),
        pytest.param(f"-v ./{'a' * 300}:/data", "too long", id="a long name"),
        ("-v data", "SOURCE:/TARGET"),
        ("-v .:/.shepdog", "launcher"),
    ],
)
@pytest.mark.slow
def test_a_bad_option(tmp_path, arguments, words):
    refused(cli("run", "--image", "any", *arguments.split(), cwd=tmp_path, env=NO_ENGINE), 2, words)


def test_a_cassette_over_the_limit_is_refused_unread(tmp_path):
    # It holds only NULs, so reading any of it would give another message.
    with (tmp_path / "big.jsonl").open("wb") as file:
        file.truncate(513 * 1024 * 1024)
    done = cli("run", "--image", "any", "--cassette", "big.jsonl", cwd=tmp_path, env=NO_ENGINE)
    refused(done, 2, "over the limit of 536,870,912 bytes")


def test_neither_image_nor_local(tmp_path):
    refused(cli("run", "--", "true", cwd=tmp_path), 2, "--image", "--local")


def test_a_secret_that_the_agent_would_get_under_another_name(tmp_path):
    options = ["--secret", "KEY=api.example", "-e", "COPY=Bearer real-value"]
    done = cli("run", "--image", "any", *options, cwd=tmp_path, env={"KEY": "real-value", **NO_ENGINE})
    refused(done, 2, "COPY", "shepdog-KEY-placeholder")
    assert "real-value" not in done.stderr


def test_a_mount_that_holds_the_docker_socket(tmp_path):
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine/docker.sock").touch()
    host = {"DOCKER_HOST": f"unix://{tmp_path}/engine/docker.sock"}
    refused(cli("run", "--image", "any", "-v", "./engine:/e", cwd=tmp_path, env=host), 2, "Docker socket")


def test_an_unwritable_records_folder(tmp_path):
    (tmp_path / "records").mkdir(0o555)
    command = as_ordinary_user([PROGRAM, "run", "--image", "any", "--records", "records"], tmp_path)
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env={**os.environ, **NO_ENGINE}
    )
    refused(done, 2, "Permission denied", "--records")


@pytest.mark.slow
def test_no_docker(tmp_path):
    refused(cli("run", "--image", "any", cwd=tmp_path, env=NO_ENGINE), 4, "No Docker engine", "--local")
    assert cli("doctor", env=NO_ENGINE).returncode == 4


@pytest.mark.docker
def test_a_missing_image_or_network(tmp_path):
    done = cli("run", "--image", "127.0.0.1:1/no-such-image", cwd=tmp_path)
    progress, done.stderr = done.stderr.split("\n", 1)
    assert progress.startswith("Pulling 127.0.0.1:1/no-such-image")
    refused(done, 4, "no image 127.0.0.1:1/no-such-image")
    refused(
        cli("run", "--image", "any", "--network", "no-such-network", cwd=tmp_path), 4, "docker network ls"
    )
    assert [path.name for path in (tmp_path / "shepdog-records").iterdir()] == [".gitignore"]


def test_a_mount_inside_the_records(docker_pen):
    (docker_pen.records / "old").mkdir(parents=True)
    run = docker_pen.run("pass", "-v", f"{docker_pen.records}/old:/data")
    assert (run.code, run.folder) == (2, None)
    assert "must not reach" in run.stderr


@pytest.mark.local
def test_without_user_namespaces_the_agent_is_never_run(tmp_path):
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    command = ["unshare", "-r", "sh", "-c", forbid, "-", PROGRAM, "run", "--local", "--", "touch", "ran"]
    refused(subprocess.run(command, capture_output=True, text=True, cwd=tmp_path), 4, "user namespaces")
    assert not (tmp_path / "ran").exists()
