"""Finding an engine, and saying why there is none. tests/engines has the real ones."""

import json
import socket
import tempfile
from pathlib import Path

import pytest

from shepdog_sidecar.runtime.docker.address import podman_variables
from shepdog_sidecar.runtime.docker.pull import PullError
from tests.support import cli


@pytest.fixture
def sockets(monkeypatch):
    """A short folder, for Unix sockets. Docker's context names one in it, so no real engine is asked."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        context = {"Name": "test", "Endpoints": {"docker": {"Host": f"unix://{folder}/docker"}}}
        meta = Path(
            folder, "contexts/meta", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
        )
        meta.mkdir(parents=True)
        (meta / "meta.json").write_text(json.dumps({**context, "Metadata": {}}))
        Path(folder, "config.json").write_text('{"currentContext": "test"}')
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        monkeypatch.setenv("CONTAINER_HOST", f"unix://{folder}/podman")
        for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
            monkeypatch.delenv(name, raising=False)
        yield Path(folder)


def listening(path):
    return socket.create_server(str(path), family=socket.AF_UNIX)


def test_podman_is_taken_only_when_docker_is_absent_and_was_not_asked_for(sockets, monkeypatch):
    podman = {"DOCKER_HOST": f"unix://{sockets}/podman"}
    with listening(sockets / "podman"):
        assert podman_variables() == podman
        with listening(sockets / "docker"):
            assert podman_variables() == {}
        # A stopped engine leaves its socket's file behind.
        assert podman_variables() == podman
        monkeypatch.setenv("DOCKER_HOST", f"unix://{sockets}/docker")
        assert podman_variables() == {}


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"DOCKER_HOST": "tcp://127.0.0.1:1"}, "at tcp://127.0.0.1:1: [Errno"),
        (
            {"DOCKER_HOST": "tcp://127.0.0.1:1", "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": "/absent"},
            "TLS to",
        ),
        ({"DOCKER_HOST": "what://ever"}, "Check DOCKER_HOST"),
        ({"DOCKER_HOST": "ssh://127.0.0.1:1", "PATH": "/absent"}, "'ssh'"),
    ],
)
@pytest.mark.slow
def test_an_engine_out_of_reach_is_explained(variables, said):
    done = cli("build", env=variables)
    assert done.returncode == 4
    assert said in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.linux("Podman's socket is systemd's to open")
def test_with_only_podman_installed_its_socket_is_the_remedy(tmp_path):
    (tmp_path / "podman").symlink_to("/bin/true")
    done = cli("build", env={"DOCKER_HOST": f"unix://{tmp_path}/none", "PATH": str(tmp_path)})
    assert done.stderr.endswith("start podman.socket\n")


@pytest.mark.parametrize(
    ("reason", "remedy"),
    [
        (
            "pull access denied for mine, repository does not exist or may require 'docker login'",
            "build it, or",
        ),
        ("no matching manifest for linux/arm64/v8 in the manifest list entries", "DOCKER_DEFAULT_PLATFORM"),
        ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "must trust"),
        ("dial tcp: lookup registry.example: no such host", "can reach the registry"),
    ],
)
def test_a_failed_pull_gets_the_remedy_that_fits(reason, remedy):
    assert remedy in PullError("mine", reason).remedy


def test_doctor_names_a_records_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    done = cli("doctor", "--records", "file/records", cwd=tmp_path)
    assert done.returncode == 4
    assert "Cannot write records in file/records" in done.stdout


def test_an_agent_that_the_engine_cannot_start_is_named(docker_pen):
    run = docker_pen.run("pass", "--user", "no-such-user")
    assert run.code == 4
    assert "could not start the agent" in run.stderr
    assert "no-such-user" in run.stderr
