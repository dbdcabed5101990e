"""`run` makes its containers without Compose. They must be the ones that Compose would have made."""

import os
import re
import secrets

import pytest

from shepdog_sidecar import settings
from shepdog_sidecar.runtime.docker import compose
from shepdog_sidecar.runtime.docker.creating import Creator
from shepdog_sidecar.runtime.docker.engine import LABEL
from shepdog_sidecar.runtime.docker.launch import prepare_images
from shepdog_sidecar.runtime.docker.project import write_compose_file
from shepdog_sidecar.runtime.docker.removal import remove_labelled
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.runtime.workspace import owner_label, workspace
from shepdog_sidecar.spec import RunSpec
from tests.support import cli

ODD = "$HOME ${x} $$ 'é😀\" #: {{ y }}\nnext"
# These name the container, or say only who may attach to it or how a mount was spelled.
INCIDENTAL = re.compile(r"Hostname|Labels|Attach.*|Volumes|Binds|RestartPolicy|ConsoleSize")


@pytest.fixture
def network_and_volume(client):
    name = f"shepdog-test-{secrets.token_hex(4)}"
    made = client.networks.create(name, internal=True), client.volumes.create(name)
    yield name
    for each in made:
        each.remove()


def described(container):
    found = {**container["Config"], **container["HostConfig"]}
    found = {key: value for key, value in found.items() if value and not INCIDENTAL.fullmatch(key)}
    mounts = [(each["Source"], each["Destination"], each["RW"]) for each in container["Mounts"]]
    return found | {"Env": sorted(found["Env"]), "Mounts": sorted(mounts)}


def test_they_are_as_compose_makes_them(client, agent_image, network_and_volume, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "s3cr3t$HOME-of-the-shop")
    spec = RunSpec(
        image=agent_image,
        command=["echo", ODD],
        records=tmp_path / "records",
        env=[f"ODD={ODD}", "NO=1", f"MY_TOKEN=hunter2{ODD}"],
        secret=["SHOP_KEY=shop.example"],
        allow=["host.docker.internal:9"],
        network=network_and_volume,
        volume=[f"{tmp_path}:/data:ro", f"{network_and_volume}:/kept"],
        memory="256m",
        read_only=True,
        user="1000:1000",
        workdir="/tmp/work",
        check="true",
    )
    plan, made = make_plan(spec), []
    with workspace(spec.records) as (run, project):
        plan.write(settings.Places(project))
        values = write_compose_file(plan, prepare_images(client, agent_image, print), project, lasting=False)
        values |= {settings.RUN_ID: run.name, settings.IMAGE_ID: "id"}
        label, name = f"{LABEL}={owner_label(project)}", f"shepdog-test-{os.getpid()}"
        for create in (
            Creator(client, project, name, values).create,
            lambda: compose.create(project, name, values),
        ):
            try:
                create()
                found = client.containers.list(all=True, filters={"label": label})
                made.append({each.labels[compose.SERVICE_LABEL]: each for each in found})
            finally:
                remove_labelled(client, label)
    ours, theirs = ({service: described(each.attrs) for service, each in one.items()} for one in made)
    # Compose 1.29 does not join a pen that is not running yet.
    assert ours["agent"].pop("NetworkMode") == f"container:{made[0]['pen'].id}"
    del theirs["agent"]["NetworkMode"]
    assert ours == theirs


def test_a_volume_that_does_not_exist_is_not_made(docker_pen):
    run = docker_pen.run("pass", "-v", "shepdog-no-such-volume:/data")
    assert run.code == 4
    assert "Docker has no volume shepdog-no-such-volume" in run.stderr


def test_only_a_compose_file_needs_compose(docker_pen):
    without = {"PATH": str(docker_pen.folder), "SHEPDOG_COMPOSE": ""}
    assert docker_pen.run("pass", env=without).code == 0
    (file := docker_pen.folder / "compose.yaml").write_text("services: {agent: {image: any}}")
    done = cli("run", "--compose", file, "--service", "agent", cwd=docker_pen.folder, env=without)
    assert done.returncode == 4
    assert "Compose is not installed" in done.stderr
