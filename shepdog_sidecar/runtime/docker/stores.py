"""Finding the trust stores in an agent's image, once for each image id."""

from hashlib import sha256
from pathlib import Path

import docker
from docker.types import LogConfig, Mount

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import trust
from shepdog_sidecar.runtime.cache import cached
from shepdog_sidecar.runtime.docker.engine import LABEL, Image
from shepdog_sidecar.runtime.docker.streams import attach
from shepdog_sidecar.runtime.workspace import owner_label

LAUNCHER = "/.shepdog/bin/launcher"
_SEARCH_SECONDS = 600


def find_stores(client: docker.DockerClient, image: Image, sidecar_image: str) -> dict[str, str]:
    """Each store's path in the image, and the file in `trust/` that covers it."""

    def search(result: Path) -> None:
        labels = {LABEL: owner_label(None)}
        # The search keeps to one file system, and each of the image's volumes is another.
        volumes = (client.images.get(image.id).attrs.get("Config") or {}).get("Volumes") or {}
        # The launcher does the search, since the image may have no shell. Nothing of the image's is run.
        launcher = Mount(str(Path(LAUNCHER).parent), None)
        made = [
            client.containers.create(
                sidecar_image, entrypoint=["true"], mounts=[launcher], network_mode="none", labels=labels
            )
        ]
        try:
            # Podman fills a volume when its container first starts.
            made[0].start()
            made[0].wait()
            searcher = client.containers.create(
                image.id,
                entrypoint=[LAUNCHER, "--find", *trust.STORE_NAMES, "--", "/", *volumes],
                volumes_from=[f"{made[0].id}:ro"],
                user="0",
                network_mode="none",
                healthcheck={"test": ["NONE"]},
                log_config=LogConfig(type="none"),
                labels=labels,
            )
            made.insert(0, searcher)
            found = bytearray()
            output = attach(client, str(searcher.id), found.extend, len)
            searcher.start()
            if searcher.wait(timeout=_SEARCH_SECONDS)["StatusCode"]:
                raise HarnessError(
                    "The image cannot be searched for trust stores", "Check that it runs here."
                )
            output.join()
            result.write_bytes(found)
        finally:
            for container in made:
                container.remove(v=True, force=True)

    key = sha256(" ".join([image.id, *trust.STORE_NAMES]).encode()).hexdigest()[:24]
    return trust.stores(cached(f"stores-{key}", search).read_bytes())
