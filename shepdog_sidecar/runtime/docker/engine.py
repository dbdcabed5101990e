"""The engine, Docker's or Podman's, with its failures turned into ours."""

import os
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker
from docker.errors import APIError, DockerException, NotFound, TLSParameterError
from requests import RequestException
from requests.utils import get_environ_proxies
from urllib3.exceptions import HTTPError

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import address

# On all that `run` makes, so that `clean` can find it. The value is `HOST:FOLDER` of the run's project.
LABEL = "shepdog-sidecar.project"
# What a call to the engine can raise. A response that is read as a stream fails with urllib3's own errors.
FAILURES = (DockerException, RequestException, HTTPError)
# Docker 20.10's, and 28's. A later engine is spoken to as 28, which is tested, for as long as it allows that.
_OLDEST_API, _NEWEST_API = "1.41", "1.51"


@dataclass(frozen=True)
class Image:
    id: str
    entrypoint: list[str]
    command: list[str]
    workdir: str = ""
    volumes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Traits:
    is_desktop: bool = False
    # Where it keeps every container's files, on its own machine.
    storage: Path | None = None


def connect() -> docker.DockerClient:
    where = "its address"
    try:
        variables = address.podman_variables()
        where = variables.get("DOCKER_HOST") or address.docker_address()
        with closing(_client(variables, _OLDEST_API)) as first:
            offered = first.api.version(api_version=False)
    except FAILURES as error:
        raise _unreachable(where, error) from error
    if _numbers(offered["ApiVersion"]) < _numbers(_OLDEST_API):
        raise HarnessError(
            f"This Docker engine has API {offered['ApiVersion']}", "Upgrade to 20.10 or later."
        )
    known = min(offered["ApiVersion"], _NEWEST_API, key=_numbers)
    return _client(variables, max(known, offered.get("MinAPIVersion", known), key=_numbers))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _client(variables: dict[str, str], version: str) -> docker.DockerClient:
    # As `docker` does, ssh:// goes through the user's own ssh, with its keys and settings.
    client = docker.from_env(
        environment={**os.environ, **variables}, version=version, max_pool_size=16, use_ssh_client=True
    )
    if client.api.base_url.startswith("https://"):
        # requests would let REQUESTS_CA_BUNDLE take the place of the engine's own CA.
        client.api.trust_env = False
        client.api.proxies = get_environ_proxies(client.api.base_url)
    return client


def _unreachable(where: str, error: BaseException) -> HarnessError:
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    tls = [str(each) for each in causes if isinstance(each, ssl.SSLError | TLSParameterError)]
    if tls or "HTTPS server" in explain(error):
        return HarnessError(
            f"TLS to the Docker engine at {where} failed: {tls[-1] if tls else explain(error)}",
            "Check DOCKER_TLS_VERIFY, and ca.pem, cert.pem and key.pem in DOCKER_CERT_PATH.",
        )
    if any(isinstance(each, PermissionError) for each in causes):
        return HarnessError(
            f"You may not use Docker at {where}", "Join the docker group, or use rootless Docker."
        )
    if where.startswith("unix://"):
        return HarnessError(f"No Docker engine answers at {where}", address.how_to_start())
    reason = explain(error if isinstance(error, APIError) else causes[-1])
    return HarnessError(
        f"No Docker engine answers at {where}: {reason}",
        "Check DOCKER_HOST or the Docker context.",
    )


def explain(error: BaseException) -> str:
    said = error.explanation if isinstance(error, APIError) else None
    return " ".join(str(said or error).split())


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
    except FAILURES as error:
        raise HarnessError(f"Docker failed: {explain(error)}", "Run `shepdog-sidecar doctor`.") from error
    finally:
        client.close()


def name_and_version(client: docker.DockerClient) -> str:
    """The engine's own: the client's may be years newer."""
    found = client.version()
    is_podman = any("Podman" in each["Name"] for each in found.get("Components") or ())
    return f"{'Podman' if is_podman else 'Docker'} {found['Version']}"


def traits(client: docker.DockerClient) -> Traits:
    """Raises for an engine that cannot share files with its user."""
    info = client.info()
    if "name=userns" in (info.get("SecurityOptions") or ()):
        raise HarnessError(
            "This Docker engine uses userns-remap, so its containers cannot write your records",
            "Use rootless Docker, or `run --local`.",
        )
    storage = info.get("DockerRootDir")
    return Traits(str(info.get("OperatingSystem")).startswith("Docker Desktop"), storage and Path(storage))


def has_image(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except NotFound:
        return False
    except APIError as error:
        raise HarnessError(f"Docker has no image {name}: {explain(error)}", "Check its name.") from error
    return True


def inspect(client: docker.DockerClient, name: str) -> Image:
    found = client.images.get(name).attrs
    config = found.get("Config") or {}
    folders = config.get("WorkingDir") or "", tuple(config.get("Volumes") or ())
    return Image(found["Id"], config.get("Entrypoint") or [], config.get("Cmd") or [], *folders)


def check_network(client: docker.DockerClient, name: str) -> None:
    # These are modes, which Podman does not list as networks.
    if name in ("bridge", "host", "none"):
        return
    try:
        client.api.inspect_network(name)
    except NotFound as error:
        raise HarnessError(f"Docker has no network {name}", "See `docker network ls`.") from error
