"""The Docker engine, with its failures turned into ours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import docker
from docker.errors import APIError, DockerException, NotFound
from requests import RequestException

from shepdog_sidecar.errors import HarnessError

# On all that `run` makes, so that `clean` can find it. The value is `HOST:FOLDER` of the run's project.
LABEL = "shepdog-sidecar.project"
_OLDEST_API = (1, 41)


@dataclass(frozen=True)
class Image:
    id: str
    entrypoint: list[str]
    command: list[str]


def connect() -> docker.DockerClient:
    try:
        client = docker.from_env(max_pool_size=16)
    except DockerException as error:
        where = os.environ.get("DOCKER_HOST", "its usual socket")
        if "Permission denied" in str(error):
            raise HarnessError(
                f"You may not use Docker at {where}", "Join the docker group, or use rootless Docker."
            ) from error
        raise HarnessError(
            f"No Docker engine answers at {where}", "Start Docker, or use `run --local` on Linux."
        ) from error
    if tuple(map(int, client.api.api_version.split("."))) < _OLDEST_API:
        raise HarnessError(
            f"This Docker engine has API {client.api.api_version}", "Upgrade to 20.10 or later."
        )
    return client


def answers() -> bool:
    try:
        connect().close()
    except HarnessError:
        return False
    return True


@contextmanager
def engine() -> Iterator[docker.DockerClient]:
    client = connect()
    try:
        yield client
    except (DockerException, RequestException) as error:
        said = error.explanation if isinstance(error, APIError) else error
        raise HarnessError(f"Docker failed: {said}", "Run `shepdog-sidecar doctor`.") from error
    finally:
        client.close()


def is_desktop(client: docker.DockerClient) -> bool:
    """Whether this is Docker Desktop. Raises for an engine that cannot share files with its user."""
    info = client.info()
    if "name=userns" in (info.get("SecurityOptions") or ()):
        raise HarnessError(
            "This Docker engine uses userns-remap, so its containers cannot write your records",
            "Use rootless Docker, or `run --local`.",
        )
    return str(info.get("OperatingSystem")).startswith("Docker Desktop")


def has_image(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except NotFound:
        return False
    return True


def inspect(client: docker.DockerClient, name: str) -> Image:
    try:
        found = client.images.get(name).attrs
    except APIError as error:
        raise HarnessError(
            f"Docker has no image {name}", f"Build it, or fetch it with: docker pull {name}"
        ) from error
    config = found.get("Config") or {}
    return Image(found["Id"], config.get("Entrypoint") or [], config.get("Cmd") or [])


def check_network(client: docker.DockerClient, name: str) -> None:
    try:
        client.api.inspect_network(name)
    except NotFound as error:
        raise HarnessError(f"Docker has no network {name}", "See `docker network ls`.") from error
