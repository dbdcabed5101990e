"""Removing what carries one of our labels."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import docker
from docker.errors import APIError, NotFound

from shepdog_sidecar.runtime.docker.compose import SERVICE_LABEL


def remove_labelled(client: docker.DockerClient, label: str, *, but: str = "") -> int:
    """Remove the containers and volumes with this label, `but` those with that one. Returns how many."""

    def remove(container: dict[str, Any]) -> None:
        # Podman's forced removal would first wait out the time to stop.
        if container["State"] == "running":
            with contextlib.suppress(APIError):
                client.api.kill(container["Id"])
        # Someone else may be removing it too.
        with contextlib.suppress(APIError):
            client.api.remove_container(container["Id"], v=True, force=True)

    def doomed(found: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
        return [each for each in found or () if but not in each["Labels"]]

    containers = doomed(client.api.containers(all=True, filters={"label": label}))
    # Podman does not remove the pen while the agent, which lives in its network, exists.
    pens = [each for each in containers if each["Labels"].get(SERVICE_LABEL, "").startswith("pen")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(remove, [each for each in containers if each not in pens]))
    for pen in pens:
        remove(pen)
    volumes = doomed(client.api.volumes(filters={"label": label})["Volumes"])
    for volume in volumes:
        with contextlib.suppress(NotFound):
            client.api.remove_volume(volume["Name"])
    return len(containers) + len(volumes)
