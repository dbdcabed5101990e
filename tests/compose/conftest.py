import os
import textwrap

import pytest

from shepdog_sidecar.runtime.docker import images
from shepdog_sidecar.runtime.docker.companions.service import BUILT
from tests.compose.builds import services_image


class Project:
    """A user's folder."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "compose.yaml"
        self.records = folder / "records"
        # Nothing can leave: egress is listed, and the sidecar has no network.
        self.closed = ["--records", self.records, "--egress", "listed", "--network", "none"]
        self.options = ["--compose", self.file, "--service", "agent", *self.closed]

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))


@pytest.fixture
def project(tmp_path):
    tmp_path.chmod(0o755)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def compose_image(client):
    images.sidecar_image(client, print)
    return services_image(client)


@pytest.fixture
def image(client, compose_image, monkeypatch):
    """Compose files here say `image: ${IMAGE}`. What a test builds from it is removed."""
    monkeypatch.setenv("IMAGE", compose_image)
    # Newer Compose builds with buildx where it can, and this engine may be older than that needs.
    monkeypatch.setenv("DOCKER_BUILDKIT", "0")
    before = _built(client)
    yield os.environ["IMAGE"]
    for name in _built(client) - before:
        client.api.remove_image(name)


def _built(client):
    return {name for each in client.api.images(BUILT) for name in each["RepoTags"]}
