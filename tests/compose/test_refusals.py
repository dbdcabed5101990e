"""What would break the pen is refused by name, before anything starts."""

from pathlib import Path

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker.companions.service import read_service
from tests.support import cli


def read(**keys):
    return read_service(Path("compose.yaml"), {"services": {"db": {"image": "db", **keys}}}, "db")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"network_mode": "host"}, "`network_mode: host`"),
        ({"network_mode": "container:vpn"}, "`network_mode: container:vpn`"),
        ({"privileged": True}, "`privileged: true`"),
        ({"cap_add": ["CHOWN", "NET_ADMIN"]}, "has `cap_add: NET_ADMIN`"),
        ({"cap_add": ["ALL"]}, "`cap_add: ALL`"),
        ({"devices": ["/dev/kvm:/dev/kvm"]}, "`devices: /dev/kvm`"),
        ({"devices": [{"source": "/dev/kvm"}]}, "`devices: /dev/kvm`"),
        ({"deploy": {"resources": {"reservations": {"devices": [{}]}}}}, "reservations.devices"),
        ({"pid": "host", "ipc": "host"}, "`pid: host`, .* and `ipc: host`"),
        ({"security_opt": ["seccomp:unconfined"]}, "`security_opt: seccomp:unconfined`"),
        ({"volumes_from": ["other"]}, "`volumes_from"),
        ({"use_api_socket": True}, "the Docker socket"),
        ({"a_later_key": {"a": 1}}, "`a_later_key"),
        ({"volumes": ["/var/run/docker.sock:/var/run/docker.sock:ro"]}, "the Docker socket"),
        ({"volumes": [{"type": "bind", "source": "/proc", "target": "/host"}]}, "opens the host"),
        ({"volumes": ["data:/.shepdog/bin:rw"]}, "a mount on /.shepdog/bin"),
        ({"secrets": [{"source": "token"}]}, "token among its secrets"),
    ],
)
def test_it_is_refused_by_name(keys, named):
    with pytest.raises(UsageError, match=named):
        read(**keys)


def test_a_hardened_service_is_taken():
    hardened = {"cap_drop": ["ALL"], "cap_add": ["CAP_SETUID"], "security_opt": ["no-new-privileges:true"]}
    service = read(
        **hardened, privileged=False, ipc="private", deploy={"resources": {"limits": {"memory": "1G"}}}
    )
    assert service.keys["mem_limit"] == "1G"


@pytest.mark.docker
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "\ufeffservices:\r\n  agent: {image: a, depends_on: [db]}\r\n"
            "  db: {image: b, network_mode: '${N:-host}'}\r\n",
            "The service db has `network_mode: host`",
        ),
        ("services: {web: {image: a}}", "has no service agent. Its services are: web."),
        ("services: {agent: {image: '${UNSET_HERE?give an image}'}}", "give an image"),
        ("services: [", "Compose cannot read"),
    ],
)
def test_the_command_says_what_is_wrong_with_the_file(project, text, said):
    project.file.write_bytes(text.encode())
    done = cli("run", *project.options)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
