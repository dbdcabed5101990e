import re
import tarfile
from pathlib import Path

import pytest

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.runtime.docker import host_settings, images
from shepdog_sidecar.runtime.docker.engine import Image, engine
from shepdog_sidecar.runtime.docker.project import Images, write_project
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.runtime.spec import RunSpec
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
    write_project(make_plan(spec, starts_now=False), found, tmp_path / "project", lasting=True)
    fresh = tmp_path / "project/compose.yaml"
    assert fresh.read_text() == (REPOSITORY / "compose/example.yaml").read_text(), fresh


def test_docker_desktop_is_not_trusted_to_hide_the_records_in_a_mount(tmp_path):
    plan = make_plan(RunSpec(image="my-agent", volume=[f"{tmp_path}:/app"], records=tmp_path / "records"))
    found = Images(Image("", [], ["true"]), {}, "shepdog-sidecar:0123456789ab", on_desktop=True)
    with pytest.raises(UsageError, match="records, and Docker Desktop cannot"):
        write_project(plan, found, tmp_path / "records/project", lasting=False)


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


def test_the_tag_follows_the_content():
    context = images.sidecar_context()
    assert images.tag("name", context) == images.tag("name", dict(reversed(context.items())))
    assert images.tag("name", context) != images.tag("name", {**context, "iptables/rules.v4": b""})
