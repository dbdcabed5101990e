"""An engine that is reached over the network, as Docker-in-Docker and a build server are."""

import shutil

import pytest

from tests.engines.box import TLS_PORT
from tests.support import cli
from tests.support.certificates import make_certificates

pytestmark = pytest.mark.on("docker-26")


def over_tls(engine, certificates=None):
    return {
        "DOCKER_HOST": f"tcp://127.0.0.1:{TLS_PORT}",
        "DOCKER_TLS_VERIFY": "1",
        "DOCKER_CERT_PATH": certificates or engine.box.certificates,
        # As behind a company proxy. It must not take the place of the engine's CA.
        "REQUESTS_CA_BUNDLE": "/etc/ssl/certs/ca-certificates.crt",
    }


def over_ssh(engine):
    box, home = engine.box, engine.box.folder / "home"
    engine.call(home, "ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", "key")
    box.write("/root/.ssh/authorized_keys", (home / "key.pub").read_text())
    (home / "known").write_text("127.0.0.1 " + box.run("cat", "/etc/ssh/ssh_host_ed25519_key.pub"))
    (home / "ssh-config").write_text(f"IdentityFile {home}/key\nUserKnownHostsFile {home}/known\n")
    box.run("mkdir", "/run/sshd")
    box.start("/usr/sbin/sshd", "-D", "-o", "ListenAddress=127.0.0.1")
    box.await_port(22)
    return {"DOCKER_HOST": "ssh://root@127.0.0.1"}


@pytest.mark.parametrize("way", [over_tls, over_ssh])
def test_both_verdicts(engine, way):
    folder, variables = engine.folder(is_shared=False), way(engine)
    trap = ["run", "--image", engine.agent, "--scenario", "empty_success_trap"]
    for command, code, said in (([], 1, "out of stock"), (["--", "careful"], 0, "units")):
        done = engine.cli(folder, *trap, *command, env=variables)
        assert done.returncode == code, done.stderr
        assert said in done.stdout
        assert cli("verify", folder / "shepdog-records").returncode == 0
    assert engine.leftovers(folder) == []


def test_doctor(engine):
    folder = engine.folder(is_shared=False)
    done = engine.cli(folder, "doctor", "--records", "kept/here", env=over_tls(engine))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": held\n") >= 40
    assert f"{folder}/kept/here: the engine cannot mount it, so records are copied back" in done.stdout
    assert [*folder.iterdir(), *engine.leftovers(folder)] == []


def test_a_tls_error_is_shown(engine):
    folder = engine.folder(is_shared=False)
    make_certificates(folder, [])
    for name in ("cert.pem", "key.pem"):
        shutil.copy(engine.box.certificates / name, folder)
    done = engine.cli(folder, "build", env=over_tls(engine, folder))
    assert done.returncode == 4
    assert "TLS to the Docker engine at tcp://127.0.0.1:2376 failed" in done.stderr
    assert "certificate verify failed" in done.stderr

    done = engine.cli(folder, "build", env={"DOCKER_HOST": f"tcp://127.0.0.1:{TLS_PORT}"})
    assert "HTTP request to an HTTPS server. Check DOCKER_TLS_VERIFY" in done.stderr
