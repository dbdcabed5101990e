"""Removing what killed runs left. Live runs, records and generated projects are left alone."""

import contextlib
import os
import re
import shutil
import socket
from pathlib import Path

import docker
from docker.errors import APIError, NotFound

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.cache import locked
from shepdog_sidecar.runtime.docker import bootstrap, images
from shepdog_sidecar.runtime.docker.carrier import CARRIER_LABEL, Carrier
from shepdog_sidecar.runtime.docker.companions.service import BUILT
from shepdog_sidecar.runtime.docker.compose import SERVICE_LABEL
from shepdog_sidecar.runtime.docker.engine import LABEL
from shepdog_sidecar.runtime.docker.removal import remove_labelled
from shepdog_sidecar.runtime.workspace import PROJECT_PREFIX, is_live

_SEAL_SECONDS = 20


# A killed command's watchdog may be at the same work.
@locked("clean")
def clean_engine(client: docker.DockerClient, everything: bool, only: Path | None = None) -> int:
    """Returns how many containers and volumes went. `everything` takes live runs and other hosts' too.

    `only` is a records folder, to which it is then confined.
    """
    containers = client.api.containers(all=True, filters={"label": LABEL})
    volumes = client.api.volumes(filters={"label": LABEL})["Volumes"] or []
    networks = client.api.networks(filters={"label": LABEL})
    removed = 0
    for owner in {each["Labels"][LABEL] for each in (*containers, *volumes, *networks)}:
        host, _, holder = owner.partition(":")
        if not everything and (host != socket.gethostname() or _lives(holder)):
            continue
        if only and Path(holder).parent != only.resolve():
            continue
        owned = [each for each in containers if each["Labels"][LABEL] == owner]
        for each in owned:
            if each["Labels"].get(SERVICE_LABEL) == "evaluator":
                # Asked to stop, it has the record sealed and gives its verdict first.
                with contextlib.suppress(APIError):
                    client.api.stop(each["Id"], _SEAL_SECONDS)
        records = Path(holder).parent
        # Another host's record, or one whose records folder is gone, has nowhere to go.
        for each in owned if host == socket.gethostname() and records.is_dir() else ():
            if run_id := each["Labels"].get(CARRIER_LABEL):
                _collect(Carrier(client, each["Id"], run_id), records / Path(run_id).name)
        removed += remove_labelled(client, f"{LABEL}={owner}")
        for network in networks:
            if network["Labels"][LABEL] == owner:
                client.api.remove_network(network["Id"])
        if Path(holder).name.startswith(PROJECT_PREFIX):
            shutil.rmtree(holder, ignore_errors=True)
    return removed


def _collect(carrier: Carrier, run: Path) -> None:
    try:
        carrier.collect_record(run)
    except HarnessError as error:
        # The command was killed before it had sent the run.
        if not isinstance(error.__cause__, NotFound):
            raise


def clean_images(client: docker.DockerClient) -> int:
    """Remove our images, but for those that a container still uses."""
    removed = 0
    names = [name for image in client.api.images() for name in image.get("RepoTags") or ()]
    for repository in (BUILT, images.DEMO, images.SIDECAR, bootstrap.REPOSITORY):
        # Podman gives a local image's name a registry.
        for name in filter(re.compile(rf"(localhost/|docker\.io/library/)?{repository}:").match, names):
            with contextlib.suppress(APIError):
                client.api.remove_image(name)
                removed += 1
    return removed


def _lives(holder: str) -> bool:
    if not holder.isdecimal():
        return is_live(Path(holder))
    try:
        os.kill(int(holder), 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
