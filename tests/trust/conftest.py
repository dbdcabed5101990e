import pytest

from tests.trust.builds import build


@pytest.fixture(scope="session")
def clients_image(client):
    return build(client, "clients")


@pytest.fixture(scope="session")
def go_image(client):
    return build(client, "go")
