"""Starts each engine in turn, and gives it our images."""

import os
import warnings

import pytest

from shepdog_sidecar.runtime.docker import images
from tests.engines import downloads, supply
from tests.engines.box import Kind, require_box, started
from tests.engines.engine import AGENT, Engine
from tests.trust.builds import with_files

# Debian's unstable suite moves on, so its Docker is whichever that has.
UNSTABLE = "sid"
INSTALLED = "installed"
KINDS = {
    kind.name: kind
    for kind in (
        Kind("podman-rootless", "trixie", "Podman 5.", is_rootless=True),
        Kind("docker-28-containerd", UNSTABLE, "Docker ", ("--feature", "containerd-snapshotter=true")),
        Kind("docker-26", "trixie", "Docker 26.", ("--storage-driver", "overlay2")),
        Kind("podman-rootful", "trixie", "Podman 5."),
        Kind("docker-28-overlay2", UNSTABLE, "Docker ", ("--storage-driver", "overlay2")),
    )
}
# These build our images from the rig's mirror, and the rest are sent them, which is quicker.
BUILDERS = os.environ.get("ENGINES_THAT_BUILD", "podman-rootless docker-28-containerd").split()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "on(*names): runs on these engines alone; `boxed` is all but `installed`"
    )
    config.addinivalue_line("markers", "last: leaves its engine unfit for other tests")


def pytest_generate_tests(metafunc):
    if "engine_name" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("on")
    names = [*KINDS, INSTALLED] if not mark else [*KINDS] if mark.args == ("boxed",) else mark.args
    marks = {name: [pytest.mark.xdist_group(name), pytest.mark.timeout(1800)] for name in names}
    metafunc.parametrize("engine_name", [pytest.param(name, marks=marks[name]) for name in names])


def pytest_collection_modifyitems(items):
    """Engine by engine, so that each starts once."""
    order = [*KINDS, INSTALLED]
    ours = [item for item in items if "engine_name" in item.fixturenames]
    ours.sort(key=lambda item: bool(item.get_closest_marker("last")))
    ours.sort(key=lambda item: order.index(item.callspec.params["engine_name"]))
    items[:] = [*ours, *(item for item in items if item not in ours)]


@pytest.fixture(scope="session")
def _engines(client, tmp_path_factory):
    """Gives the engine of a name, and ends the one before it."""
    live = {}

    def get(name):
        if name not in live:
            end()
            life = _installed(client, tmp_path_factory) if name == INSTALLED else _boxed(KINDS[name], client)
            try:
                live[name] = life, next(life)
            except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
                live[name] = life, error
        if isinstance(found := live[name][1], BaseException):
            raise found
        return found

    def end():
        while live:
            live.popitem()[1][0].close()

    yield get
    end()


@pytest.fixture
def engine(_engines, engine_name):
    return _engines(engine_name)


def _installed(client, tmp_path_factory):
    # Compose cannot mount a path with a colon, so there the record is copied as from a remote engine.
    far = tmp_path_factory.mktemp("far") / "a:b"
    far.mkdir()
    yield Engine(client, None, tmp_path_factory.mktemp("near"), far, _my_agent(client))


def _boxed(kind, machine):
    require_box()
    try:
        root = downloads.root(kind.suite)
    except downloads.NotFetched as error:
        if kind.suite != UNSTABLE:
            raise
        warnings.warn(f"*** {kind.name.upper()} WAS NOT TESTED: Debian unstable ***\n{error}", stacklevel=1)
        pytest.skip(f"*** {kind.name.upper()} WAS NOT TESTED: Debian's unstable suite cannot be fetched ***")
    with started(kind, root) as (box, client):
        (far := box.folder / "far").mkdir()
        engine = Engine(client, box, box.folder / "shared", far)
        if kind.name in BUILDERS:
            supply.build_images(engine, machine)
        else:
            supply.send(
                machine, client, images.sidecar_image(machine, print), images.demo_image(machine, print)
            )
        client.images.get(_my_agent(client)).tag("my-agent")
        engine.agent = "my-agent"
        yield engine


def _my_agent(client):
    instructions = 'USER 65534\nENTRYPOINT ["python", "/agent.py"]\n'
    return with_files(client, images.sidecar_image(client, print), {"/agent.py": AGENT}, instructions)
