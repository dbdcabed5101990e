import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.runtime.docker import host_settings, images
from shepdog_sidecar.runtime.docker.engine import Image, Traits, engine
from shepdog_sidecar.runtime.docker.project import Images, write_compose_file
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.spec import RunSpec
from tests.support import REPOSITORY


def test_the_example_project_is_current(tmp_path, monkeypatch):
    """To renew it, copy the file that the failure names over compose/example.yaml."""
    monkeypatch.chdir(tmp_path)
    spec = RunSpec(
        image="my-agent",
        scenario="empty_success_trap",
        secret=["OPENAI_API_KEY=api.openai.com"],
        records=Path("shepdog-records"),
    )
    stores = {"/etc/ssl/certs/ca-certificates.crt": "bundle.pem"}
    found = Images(Image("", [], ["python", "agent.py"]), stores, "shepdog-sidecar:0123456789ab")
    (tmp_path / "project").mkdir()
    write_compose_file(make_plan(spec, starts_now=False), found, tmp_path / "project", lasting=True)
    fresh = tmp_path / "project/compose.yaml"
    assert fresh.read_text() == (REPOSITORY / "compose/example.yaml").read_text(), fresh


def test_docker_desktop_is_not_trusted_to_hide_the_records_in_a_mount(tmp_path):
    plan = make_plan(RunSpec(image="my-agent", volume=[f"{tmp_path}:/app"], records=tmp_path / "records"))
    found = Images(Image("", [], ["true"]), {}, "shepdog-sidecar:0123456789ab", Traits(is_desktop=True))
    with pytest.raises(UsageError, match="records, and Docker Desktop cannot"):
        write_compose_file(plan, found, tmp_path / "records/project", lasting=False)


@pytest.mark.docker
def test_a_broken_credential_helper_does_not_stop_a_build(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credHelpers": {"registry.example": "not-installed"}}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    context = {"Dockerfile": f"FROM scratch\nLABEL test={tmp_path}".encode()}
    with engine() as client:
        name = images.ensure(client, "shepdog-test-helper", context, str, print)
        assert client.images.get(name).labels == {"test": str(tmp_path)}
        client.images.remove(name)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("RUN echo 'E: no such package' && exit 100", "E: no such package. It needs to reach an apt mirror"),
        ('RUN ["/no/shell"]', "engine could not build .*/no/shell.* Check the engine's log"),
    ],
)
def test_a_failed_build_tells_a_failed_command_from_a_failed_engine(client, agent_image, step, said):
    context = {"Dockerfile": f"FROM {agent_image}\n{step}".encode()}
    with pytest.raises(HarnessError, match=said):
        images.ensure(client, "shepdog-test-failing", context, str, print)


def test_the_image_pins_what_the_tests_run():
    def pins(path):
        return set(re.findall(r"^\S+==[^\s;]+", (REPOSITORY / path).read_text(), re.MULTILINE))

    assert "mitmproxy" in str(pins("images/sidecar/requirements.txt"))
    assert pins("images/sidecar/requirements.txt") <= pins("requirements-dev.txt")


def test_a_build_gets_the_hosts_pip_settings_and_ca(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex_url = https://index.example/simple\nuser = true\n")
    (tmp_path / "ca.pem").write_text("the company's root")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
    files = host_settings.host_files()
    assert b"index-url = https://index.example/simple" in files["pip.conf"]
    assert b"user" not in files["pip.conf"]
    assert b"the company's root" in files["ca-bundle.pem"]


@pytest.mark.docker
def test_no_layer_of_an_image_holds_the_hosts_settings(client, agent_image, tmp_path):
    names = []
    with (tmp_path / "image.tar").open("wb") as file:
        file.writelines(client.images.get(agent_image).save())
    with tarfile.open(tmp_path / "image.tar") as image:
        for member in image:
            if member.isfile() and tarfile.is_tarfile(image.extractfile(member)):
                with tarfile.open(fileobj=image.extractfile(member)) as layer:
                    names += layer.getnames()
    (tmp_path / "image.tar").unlink()
    assert "opt/app/iptables/rules.v4" in names
    assert not [
        name for name in names if name.startswith("host/") or name.endswith(("pip.conf", "ca-bundle.pem"))
    ]


@pytest.mark.parametrize(
    ("proxy", "is_passed"),
    [
        ("http://127.0.0.1:7890", False),
        ("socks5h://me:p@ss@LOCALHOST:1080/", False),
        ("[::1]:3128", False),
        ("localhost", False),
        ("http://localhost:pw@proxy.example:3128", True),
        ("http://127.0.0.1.example", True),
    ],
)
def test_a_proxy_on_loopback_is_kept_out_of_a_build(tmp_path, monkeypatch, proxy, is_passed):
    (tmp_path / "apt.conf").write_text(f'Acquire::http::Proxy "{proxy}";\n')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    for name in ("HTTPS_PROXY", "PIP_PROXY", "no_proxy"):
        monkeypatch.setenv(name, proxy)
    arguments, files = host_settings.proxy_arguments(), host_settings.host_files()
    assert ("HTTPS_PROXY" in arguments) == is_passed
    assert arguments["no_proxy"] == proxy
    assert (proxy.encode() in files.get("pip.conf", b"")) == is_passed
    if proxy in host_settings.apt_settings():
        assert (proxy.encode() in files["apt.conf"]) == is_passed


@pytest.mark.slow
def test_the_image_holds_every_module_that_its_roles_import(tmp_path):
    for name, content in images.contents(images.sidecar_context()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    # With -S the checkout is not on the path, and only its libraries are put back.
    script = "; ".join(f"import shepdog_sidecar.roles.{role}" for role in ("pen", "sidecar", "evaluator"))
    environment = {"PYTHONPATH": sysconfig.get_path("purelib")}
    subprocess.run([sys.executable, "-S", "-c", script], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize(("served", "kept"), [(b"weights", ["SHA256SUMS", "model"]), (b"?", ["SHA256SUMS"])])
def test_a_build_keeps_a_downloaded_encoder_only_if_it_is_the_pinned_one(tmp_path, served, kept):
    (tmp_path / "model").write_bytes(served)
    (folder := tmp_path / "encoder").mkdir()
    (folder / "SHA256SUMS").write_text(f"{sha256(b'weights').hexdigest()}  model\n")
    script = REPOSITORY / "images/sidecar/fetch_encoder.py"
    subprocess.run([sys.executable, script, folder, tmp_path.as_uri()], check=True)
    assert sorted(path.name for path in folder.iterdir()) == kept


@pytest.mark.docker
def test_a_build_shows_one_moving_line_on_a_terminal_and_none_in_a_log(agent_image):
    script = f"""if True:
        import secrets, sys
        from shepdog_sidecar.runtime.docker import engine, images
        text = f"FROM {agent_image}\\nLABEL test={{secrets.token_hex()}}\\nRUN sleep 1"
        with engine.engine() as client:
            say = lambda line: print(line, file=sys.stderr)
            name = images.ensure(client, "shepdog-test-shown", {{"Dockerfile": text.encode()}}, str, say)
            client.images.remove(name)
    """
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert re.fullmatch(r"Building \S+ This happens once.\n(  +\d+%.*\n)?", logged.stderr)
    on_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", sys.executable]
    environment = {**os.environ, "TERM": "xterm"}
    shown = subprocess.check_output([*on_terminal, "-c", script], stdin=subprocess.DEVNULL, env=environment)
    assert b"RUN sleep 1" in shown
    assert shown.count(b"\n") == 2


def test_the_tag_follows_the_content():
    context = images.sidecar_context()
    assert images.tag("name", context) == images.tag("name", dict(reversed(context.items())))
    assert images.tag("name", context) != images.tag("name", {**context, "iptables/rules.v4": b""})
