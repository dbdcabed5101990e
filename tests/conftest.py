import os
import sys
from functools import cache

import pytest

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime import local
from shepdog_sidecar.runtime.docker import engine, images
from tests.support import world as worlds
from tests.support.pen import Pen

RUNTIMES = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("docker", "local")]
# No test downloads the claim reader's encoder, or waits for it to load, unless it asks to.
os.environ["SHEPDOG_ENCODER"] = "none"
# Each of these has a make target of its own, and runs only when it is named.
collect_ignore = ["agents", "engines", "release"]
_MARKED_BY_FIXTURE = {"client": "docker", "local_pen": "local"}
_MARKED_BY_FIXTURE |= dict.fromkeys(("clients_image", "go_image", "compose_image"), "programs")


@cache
def _missing(runtime):
    try:
        engine.connect().close() if runtime == "docker" else local.check_host()
    except HarnessError as error:
        return error.problem
    return None


def _require(runtime):
    if problem := _missing(runtime):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes over two seconds, so `make check` leaves it out")
    config.addinivalue_line("markers", "programs: builds a large image, so `make test-programs` runs it")
    config.addinivalue_line("markers", "linux(reason): needs something that only Linux has")


def pytest_itemcollected(item):
    for fixture, marker in _MARKED_BY_FIXTURE.items():
        if fixture in getattr(item, "fixturenames", ()):
            item.add_marker(marker)


def pytest_runtest_setup(item):
    if (mark := item.get_closest_marker("linux")) and sys.platform != "linux":
        pytest.skip(f"Linux only: {mark.args[0]}")
    for runtime in ("docker", "local"):
        if item.get_closest_marker(runtime):
            _require(runtime)


@pytest.fixture(scope="session")
def client():
    _require("docker")
    with engine.engine() as connected:
        yield connected


@pytest.fixture(scope="session")
def agent_image(client):
    """Python 3.13 and the openai SDK, run as nobody."""
    images.sidecar_image(client, print)
    return images.demo_image(client, print)


@pytest.fixture
def docker_pen(agent_image, tmp_path):
    return Pen(tmp_path, agent_image)


@pytest.fixture
def local_pen(tmp_path):
    _require("local")
    return Pen(tmp_path)


@pytest.fixture(params=RUNTIMES)
def pen(request):
    """Each runtime in turn."""
    return request.getfixturevalue(f"{request.param}_pen")


@pytest.fixture(scope="session")
def _docker_world(client, agent_image, tmp_path_factory):
    with worlds.in_container(tmp_path_factory.mktemp("world"), client, agent_image) as world:
        yield world


@pytest.fixture(scope="session")
def _local_world(tmp_path_factory):
    with worlds.on_loopback(tmp_path_factory.mktemp("world")) as world:
        yield world


@pytest.fixture
def docker_world(_docker_world):
    _docker_world.forget()
    return _docker_world


@pytest.fixture
def local_world(_local_world):
    _local_world.forget()
    return _local_world


@pytest.fixture
def world(request, pen):
    """The world that suits the `pen` fixture."""
    return request.getfixturevalue("docker_world" if pen.image else "local_world")
