"""The search of an image for its stores."""

import pytest
from docker.errors import ImageNotFound

from shepdog_sidecar.runtime.docker import engine, images
from shepdog_sidecar.runtime.docker.stores import find_stores
from tests.trust.builds import with_files

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

# Their paths fill more than one of the 16 KB pieces that Docker cuts a container's log into.
MANY = [f"/app/packages/{'long-' * 20}{number}/cacert.pem" for number in range(200)]


def test_each_image_id_is_searched_once_and_in_full(client, go_image, tmp_path, monkeypatch):
    sidecar = images.sidecar_image(client, print)
    crowded = engine.inspect(client, with_files(client, go_image, dict.fromkeys(MANY, "")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    found = find_stores(client, crowded, sidecar)
    assert found == dict.fromkeys(MANY, "bundle.pem")
    assert client.api.containers(all=True, filters={"ancestor": crowded.id}) == []

    # A search needs the sidecar's image, so with none, only a kept result can answer.
    assert find_stores(client, crowded, "shepdog-test-absent") == found
    with pytest.raises(ImageNotFound):
        find_stores(client, engine.inspect(client, go_image), "shepdog-test-absent")
