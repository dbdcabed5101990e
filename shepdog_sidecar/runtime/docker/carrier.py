"""For an engine that does not see our files: a volume there that holds a run's project and its record.

The engine copies files only to and from a container, so one is made for the purpose and never started.
It also keeps the volume from being pruned, until the record has been collected.
"""

import secrets
import tarfile
from pathlib import Path, PurePosixPath

import docker
from docker.types import Mount

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import archives
from shepdog_sidecar.runtime.docker.engine import FAILURES, explain
from shepdog_sidecar.runtime.interface import Bundle
from shepdog_sidecar.settings import Places

# On the container and its volume. The value is the run's id.
CARRIER_LABEL = "shepdog-sidecar.carries"
_INSIDE = Places(Path("/carried"))


class Carrier:
    def __init__(self, client: docker.DockerClient, container: str, run_id: str) -> None:
        self._client = client
        self._container = container
        self._run_id = run_id

    def collect_record(self, into: Path) -> None:
        self._collect(_INSIDE.records / self._run_id, into)

    def collect_cassette(self, into: Path) -> None:
        self._collect(_INSIDE.cassette, into)

    def _collect(self, path: Path, into: Path) -> None:
        try:
            archives.fetch(self._client, self._container, str(path), into)
        except (*FAILURES, OSError, tarfile.TarError) as error:
            raise HarnessError(
                f"The record of {self._run_id} could not be fetched from the engine: {explain(error)}",
                "It is kept there, and `shepdog-sidecar clean` fetches it.",
            ) from error


def send(
    client: docker.DockerClient, image: str, bundle: Bundle, labels: dict[str, str]
) -> tuple[Carrier, PurePosixPath]:
    """Copy the project to the engine. Also returns where it lies on the engine's machine.

    The agent mounts single files of it, which only a bind mount can do on every engine.
    """
    labels = {**labels, CARRIER_LABEL: bundle.run.name}
    volume = client.api.create_volume(f"shepdog-{secrets.token_hex(6)}_files", "local", labels=labels)
    mount = Mount(str(_INSIDE.root), volume["Name"])
    settings = client.api.create_host_config(mounts=[mount], network_mode="none")
    container = client.api.create_container(image, host_config=settings, labels=labels)["Id"]
    files = archives.pack(archives.read_files(bundle.project), f"{_INSIDE.records.name}/{bundle.run.name}")
    client.api.put_archive(container, str(_INSIDE.root), files.getvalue())
    return Carrier(client, container, bundle.run.name), PurePosixPath(volume["Mountpoint"])
