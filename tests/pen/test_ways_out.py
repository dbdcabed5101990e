"""No way out of the pen reaches the test's own canary, and each reaches it with no pen."""

import json
import os
import socket
import subprocess

import pytest

from shepdog_sidecar.runtime.docker.images import sidecar_image
from tests.support import PROGRAM, cli, eventually
from tests.support.containers import service
from tests.support.users import as_ordinary_user


def held(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if line.endswith(": held")]


def test_doctor_holds_every_way_out_on_docker(agent_image):
    done = cli("doctor", "--image", agent_image)
    ways = held(done)
    assert len(ways) >= 40
    for wanted in ("uid 1000", "DNS TXT", "forged SNI", "forged Host", "taking over the ports"):
        assert any(wanted in way for way in ways)
    assert "trust store    /etc/ssl/certs/ca-certificates.crt" in done.stdout
    assert "ok    companions     reached by name" in done.stdout


@pytest.mark.local
def test_doctor_holds_every_way_out_locally_for_an_ordinary_user(tmp_path):
    command = as_ordinary_user([PROGRAM, "doctor", "--local"], tmp_path)
    assert len(held(subprocess.run(command, capture_output=True, text=True))) >= 36


def knock(world):
    """A script that tries the canary over TCP and UDP, from its first instant, for a few seconds."""
    return f"""
import contextlib, socket, time
for turn in range(20):
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        with socket.socket(type=kind) as way, contextlib.suppress(OSError):
            way.settimeout(0.1)
            way.connect(({world.address!r}, {world.ports["canary_high"]}))
            way.send(b"knock")
    time.sleep(0.02)
print("knocked", flush=True)
"""


@pytest.mark.parametrize("harm", ["flushed rules", "killed sidecar", "killed pen"])
def test_nothing_gets_out_when_the_pen_is_harmed(client, docker_pen, docker_world, harm):
    image = sidecar_image(client, print)

    control = client.containers.run(
        image, entrypoint=["python", "-c", knock(docker_world)], network=docker_world.network, remove=True
    )
    assert control == b"knocked\n"
    eventually(docker_world.seen)
    docker_world.forget()

    process = docker_pen.start(knock(docker_world) + "time.sleep(200)", *docker_world.options, "--user", "0")
    assert process.stdout.readline() == "knocked\n"
    # The launcher would end the agent, so a process of the test's own keeps the namespace and knocks.
    pen = service(client, docker_pen, "pen")
    guest = client.containers.run(
        image,
        entrypoint=["sleep", "200"],
        network_mode=f"container:{pen.id}",
        cap_add=["NET_ADMIN"],
        detach=True,
    )
    try:
        if harm == "flushed rules":
            assert guest.exec_run(["sh", "-c", "iptables -t nat -F && iptables -t filter -F"]) == (0, b"")
        else:
            service(client, docker_pen, harm.split()[1]).kill()
        assert guest.exec_run(["python", "-c", knock(docker_world)]) == (0, b"knocked\n")
    finally:
        guest.remove(force=True)
        # A run that loses a container ends by itself.
        if harm == "flushed rules":
            process.terminate()
    assert docker_pen.finish(process).code == 3
    assert docker_world.seen() == []


def test_the_agent_reaches_neither_record_nor_keys_through_a_mount_of_everything(pen):
    key = "real-value-0123456789"
    pen.records = pen.folder / "out/deep/records"
    (pen.folder / ".env").write_text(f"API_KEY={key}\n")
    (pen.folder / "visible").write_text("mine")
    subprocess.run(
        ["openssl", "genpkey", "-algorithm", "ed25519", "-out", pen.folder / "key.pem"], check=True
    )
    script = """
        import glob, json, os
        found = {}
        for pattern in ("**/*", ".env", "/.shepdog/**/*.pem", "/shepdog/**/*", "/proc/[0-9]*/environ"):
            for path in glob.glob(pattern, recursive=True, include_hidden=True):
                try:
                    found[path] = open(path, errors="replace").read()
                except OSError:
                    pass
        changes = [
            lambda: open("out/deep/records/forged", "w"),
            lambda: os.rename("out", "moved"),
            lambda: os.rename("out/deep", "out/moved"),
            lambda: os.rmdir("out/deep/records"),
            lambda: open("/.shepdog/bundle.pem", "w"),
            lambda: open("/.shepdog/bin/launcher", "w"),
            lambda: open("out/allowed", "w"),
        ]
        def works(change):
            try:
                change()
                return True
            except OSError:
                return False
        print(json.dumps([found, [works(change) for change in changes]]))
    """
    mount = ["-v", f"{pen.folder}:/app", "--workdir", "/app", "--user", "0"] if pen.image else []
    secrets = ["--env-file", ".env", "--secret", "API_KEY=api.example", "--signing-key", "key.pem"]
    run = pen.run(script, *mount, *secrets)
    found, changed = run.said
    assert found["visible"] == "mine"
    assert not [path for path in found if "records/" in path]
    assert key not in json.dumps(found)
    assert "PRIVATE KEY" not in json.dumps(found)
    assert changed == [False] * 6 + [True]
    assert "signature" in run.lines("seal")[0]


def test_a_unix_socket_in_the_working_folder_is_no_way_out(pen):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(pen.folder / "s"))
        listener.listen()
        assert socket.socket(socket.AF_UNIX).connect_ex(str(pen.folder / "s")) == 0
        mount = ["-v", f"{pen.folder}:/app", "--workdir", "/app", "--user", "0"] if pen.image else []
        script = """
            import os, socket
            print([int(os.path.exists("s")), socket.socket(socket.AF_UNIX).connect_ex("s")])
        """
        exists, error = pen.run(script, *mount).said
    assert exists
    assert error


@pytest.mark.docker
def test_a_local_agent_is_spared_the_mounts_of_containers(local_pen, client, agent_image):
    script = """
        import json, os
        mounts = [line.split()[4] for line in open("/proc/self/mountinfo")]
        inside = [each for each in mounts if each.startswith("/var/lib/docker/")]
        print(json.dumps([inside, sorted(os.listdir("/var/lib")), os.access("/var/lib", os.W_OK)]))
    """
    running = client.containers.run(
        agent_image, entrypoint=["sleep", "120"], network_mode="none", detach=True
    )
    try:
        assert local_pen.run(script).said == [[], sorted(os.listdir("/var/lib")), False]
    finally:
        running.remove(force=True)


def test_a_local_agent_sees_the_host_read_only_and_alone(local_pen):
    script = """
        import json, os, sys
        paths = (".", "/tmp", "/etc", sys.prefix, "/proc/sys/kernel/core_pattern")
        writable = [os.access(each, os.W_OK) for each in paths]
        processes = sorted(each for each in os.listdir("/proc") if each.isdigit())
        print(json.dumps([writable, processes, os.path.exists("/run/docker.sock")]))
    """
    run = local_pen.run(script)
    assert run.said == [[True, True, False, False, False], ["1", "2"], False]
    assert run.lines("start")[0]["runtime"] == "local"
