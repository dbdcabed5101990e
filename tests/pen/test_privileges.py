"""What the agent may do, and what it is given, as docs/security.md tells it."""

from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from tests.support import cli

_NET_ADMIN, _NET_RAW, _SYS_ADMIN = 12, 13, 21


def test_the_agent_has_only_loopback_and_no_power_over_it(pen):
    script = """
        import json
        status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines())
        links = [line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line]
        print(json.dumps([status, links]))
    """
    status, links = pen.run(script, *(["--user", "0"] if pen.image else [])).said
    # A kernel with tunnel modules puts their unusable stubs in every namespace.
    assert [each for each in links if not each.endswith(("tunl0", "sit0", "tnl0", "gre0", "vti0"))] == ["lo"]
    assert not [bit for bit in (_NET_ADMIN, _NET_RAW, _SYS_ADMIN) if int(status["CapBnd"], 16) >> bit & 1]
    assert status["NoNewPrivs"] == "1"
    assert status["Seccomp"] == "2" or not pen.image


def test_a_container_gets_only_the_given_variables_and_a_local_agent_all_but_secrets(pen):
    script = "import json, os; print(json.dumps([os.getenv(each) for each in ('MINE', 'GIVEN', 'COPY')]))"
    host = {"MINE": "1", "KEY": "a-real-value-9", "COPY": "Bearer a-real-value-9"}
    said = pen.run(script, "-e", "GIVEN=2", "--secret", "KEY=api.example", env=host).said
    assert said == [None if pen.image else "1", "2", None]


@pytest.mark.linux("/proc and /sys")
@pytest.mark.parametrize(
    "source", ["/", "/proc", "/proc/1", "/sys/fs", "/dev", "/var/lib", "link", "runtime"]
)
@pytest.mark.slow
def test_a_mount_that_is_a_way_out_is_refused(tmp_path, source):
    (tmp_path / "link").symlink_to("/proc")
    (tmp_path / "runtime/podman").mkdir(parents=True)
    (tmp_path / "runtime/podman/podman.sock").touch()
    variables = {"XDG_RUNTIME_DIR": str(tmp_path / "runtime"), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    done = cli("run", "--image", "any", "-v", f"{tmp_path / source}:/given", cwd=tmp_path, env=variables)
    assert done.returncode == 2
    assert "Mount only the folder" in done.stderr


def test_a_local_agent_reads_the_users_files_but_not_those_in_tmp(local_pen):
    with NamedTemporaryFile(dir=Path.home()) as mine, NamedTemporaryFile(dir="/var/tmp") as scratch:
        script = f"import json, os; print(json.dumps([*map(os.path.exists, {[mine.name, scratch.name]})]))"
        assert local_pen.run(script).said == [not Path.home().is_relative_to("/tmp"), False]
