"""The Docker runtime: the roles are the services of a Compose project."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker
from docker.errors import APIError, DockerException, NotFound
from requests import RequestException

from shepdog_sidecar import settings
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import compose, engine, images
from shepdog_sidecar.runtime.docker.project import Images, write_project
from shepdog_sidecar.runtime.docker.stores import find_stores
from shepdog_sidecar.runtime.interface import Output, Process, Write
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.workspace import owner_label

SERVICE_LABEL = "com.docker.compose.service"
_LAST_OUTPUT_SECONDS = 10


def prepare_images(client: docker.DockerClient, image: str, say: Callable[[str], None]) -> Images:
    on_desktop = engine.is_desktop(client)
    agent = engine.inspect(client, image)
    sidecar = images.sidecar_image(client, say)
    return Images(agent, find_stores(client, agent, sidecar), sidecar, on_desktop)


class DockerRuntime:
    def __init__(self, client: docker.DockerClient, plan: Plan, say: Callable[[str], None]) -> None:
        self._client = client
        self._plan = plan
        compose.compose_command()
        if plan.spec.network:
            engine.check_network(client, plan.spec.network)
        self._images = prepare_images(client, plan.spec.image or "", say)
        self.image_id: str | None = self._images.agent.id

    @contextlib.contextmanager
    def start(self, run: Path, project: Path, output: Output) -> Iterator[dict[str, Process]]:
        values = write_project(self._plan, self._images, project, lasting=False)
        values |= {settings.RUN_ID: run.name, settings.IMAGE_ID: self._images.agent.id}
        label = f"{engine.LABEL}={owner_label(project)}"
        try:
            compose.up(project, f"shepdog-{secrets.token_hex(6)}", values)
            found = self._client.api.containers(all=True, filters={"label": label})
            roles = {each["Labels"][SERVICE_LABEL]: _Container(self._client, each["Id"]) for each in found}
            if len(roles) < 4:
                raise HarnessError("A container of this run was removed as it started", "Try again.")
            copiers = [roles["agent"].copy(output.stdout, True), roles["agent"].copy(output.stderr, False)]
            yield dict(roles)
            for copier in copiers:
                copier.join(_LAST_OUTPUT_SECONDS)
        finally:
            remove_labelled(self._client, label)


class _Container:
    def __init__(self, client: docker.DockerClient, container: str) -> None:
        self._api = client.api
        self._id = container

    def wait(self) -> int:
        try:
            return int(self._api.wait(self._id)["StatusCode"])
        except (DockerException, RequestException):
            return -1

    def terminate(self) -> None:
        with contextlib.suppress(APIError):
            self._api.kill(self._id, "SIGTERM")

    def log(self) -> str:
        try:
            return str(self._api.logs(self._id, tail=50).decode(errors="replace"))
        except APIError:
            return ""

    def obituary(self) -> str:
        # The agent's container outlasts the evaluator, and the engine tells of memory only once it has ended.
        with contextlib.suppress(DockerException, RequestException):
            self._api.wait(self._id, _LAST_OUTPUT_SECONDS)
        try:
            state = self._api.inspect_container(self._id)["State"]
        except NotFound:
            return "its container was removed"
        return f"exit {state['ExitCode']}{', out of memory' if state['OOMKilled'] else ''}"

    def copy(self, write: Write, is_stdout: bool) -> threading.Thread:
        def pump() -> None:
            written = 0
            with contextlib.suppress(DockerException, OSError):
                # A follower can miss what is logged as the container stops, so the log is read once more.
                for follow in (True, False):
                    read = 0
                    for data in self._api.logs(self._id, is_stdout, not is_stdout, True, follow=follow):
                        read += len(data)
                        if read > written:
                            write(data[written - read :])
                            written = read

        thread = threading.Thread(target=pump, daemon=True)
        thread.start()
        return thread


def remove_labelled(client: docker.DockerClient, label: str) -> int:
    """Remove the containers and volumes that have this label. Returns how many there were."""

    def remove(container: str) -> None:
        # Someone else may be removing it too.
        with contextlib.suppress(APIError):
            client.api.remove_container(container, v=True, force=True)

    containers = [each["Id"] for each in client.api.containers(all=True, filters={"label": label})]
    with ThreadPoolExecutor() as pool:
        list(pool.map(remove, containers))
    volumes = client.api.volumes(filters={"label": label})["Volumes"] or []
    for volume in volumes:
        with contextlib.suppress(NotFound):
            client.api.remove_volume(volume["Name"])
    return len(containers) + len(volumes)
