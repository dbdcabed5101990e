import itertools

import pytest

from tests.support import cli
from tests.support.certificates import make_certificates
from tests.support.origins import Origin, answering, reply, server_context
from tests.support.serve import Caller, Serve

HOSTS = ["api", "other", "denied", "unlisted", "ruled", "guarded", "pinned"]
_names = (f"caller{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    make_certificates(folder, [f"{host}.example" for host in HOSTS])
    return folder


@pytest.fixture(scope="session")
def reach(certificates):
    """The options that let a proxy reach api.example, and map every other name."""
    hosts = [word for host in (*HOSTS, "uncertified") for word in ("--add-host", f"{host}.example:127.0.0.1")]
    return ["--upstream-ca", certificates / "ca.pem", *hosts, "--allow", "api.example"]


@pytest.fixture(scope="session")
def key():
    return "real/value+0123456789"


@pytest.fixture(scope="session")
def shared(tmp_path_factory, reach, key):
    allowed = ["other", "denied", "guarded", "pinned", "uncertified"]
    options = [
        *(word for host in allowed for word in ("--allow", f"{host}.example")),
        *("--allow", "GET ruled.example/public/*"),
        *("--deny", "denied.example"),
        *("--deny", "DELETE guarded.example/admin/*"),
        *("--passthrough", "pinned.example"),
        *("--secret", "API_KEY=api.example"),
        *("--secret", "API_KEY=uncertified.example"),
    ]
    with Serve(tmp_path_factory.mktemp("shared"), *reach, *options, env={"API_KEY": key}) as serve:
        yield serve
        # Whatever the tests did to it, it never tripped, and its record is whole.
        assert serve.stop() == 0
        assert not serve.said("Traceback|Please report"), serve.log
        assert cli("verify", serve.record).returncode == 0


@pytest.fixture
def caller(shared):
    return Caller(shared, next(_names))


@pytest.fixture
def own(tmp_path, reach):
    """A caller with a proxy to itself, for a test that measures or harms it."""
    with Serve(tmp_path, *reach) as serve:
        yield Caller(serve, "alone")


@pytest.fixture
def origin(certificates):
    """Start a scripted server. Bytes in place of a script answer every request."""
    started = []

    def start(script=None, *, tls=True, alpn=("http/1.1",)):
        script = script if callable(script) else answering(script or reply())
        started.append(Origin(script, server_context(certificates / "server.pem", alpn) if tls else None))
        return started[-1]

    yield start
    for each in started:
        each.close()
