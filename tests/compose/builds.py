"""The image that the tests' agents and companions run."""

from pathlib import Path

from shepdog_sidecar.runtime.docker import images
from shepdog_sidecar.runtime.docker.archives import read_files
from shepdog_sidecar.shipped import SHIPPED


def services_image(client):
    """Debian's Redis, Postgres and FastAPI."""
    context = read_files(Path(__file__).with_name("image")) | read_files(SHIPPED / "images/host", "host/")
    return images.ensure(
        client, "shepdog-test-compose", context, lambda: images.base_image(client, print), print
    )
