"""`--allow localhost:PORT` leads to a service that listens only on this machine's loopback."""

import asyncio
import os
import socket
import subprocess
from glob import glob
from pathlib import Path

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen import host_loopback
from shepdog_sidecar.runtime.host_services import way_from_container
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.settings import HOST_SOCKET
from shepdog_sidecar.spec import RunSpec
from tests.conftest import RUNTIMES
from tests.support import cli, eventually
from tests.support.origins import answering, reply
from tests.support.programs import installed, run_program
from tests.support.serve import picked

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
FETCH = """
    import json, urllib.error, urllib.request
    def fetch(url, data=None):
        try:
            return urllib.request.urlopen(url, data).read().decode()
        except urllib.error.HTTPError as error:
            return error.code
        except urllib.error.URLError as error:
            return type(error.reason).__name__
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_only_the_allowed_port_is_reached_by_any_of_its_names(pen, origin, certificates):
    echo = answering(lambda request: reply(request.headers["host"].encode()))
    server, secure, other, down = origin(echo, tls=False), origin(echo), origin(tls=False), free_port()
    names = [f"{host}:{server.port}" for host in ("localhost", "127.0.0.1", "[::1]")]
    urls = [f"http://{name}/api/tags" for name in names]
    urls += [f"https://127.0.0.1:{secure.port}/", f"http://localhost:{server.port}/admin"]
    urls += [f"http://localhost:{down}/", f"http://localhost:{other.port}/"]
    rules = [f"GET localhost:{server.port}/api/*", f"127.0.0.1:{secure.port}", f"localhost:{down}"]
    options = [word for rule in rules for word in ("--allow", rule)]
    script = f"{FETCH}\n    print(json.dumps([fetch(url) for url in {urls}]))"
    run = pen.run(script, *options, "--upstream-ca", certificates / "ca.pem")
    assert run.said == [*names, f"127.0.0.1:{secure.port}", 403, 502, "ConnectionRefusedError"]
    assert [picked(line, "host", "port", "status") for line in run.lines("http")] == [
        *[("localhost", server.port, 200)] * 3,
        ("localhost", secure.port, 200),
        ("localhost", down, None),
    ]
    assert (len(server.requests), other.connections) == (3, 0)


@pytest.mark.parametrize("watched", ["localhost", "127.0.0.1"])
def test_a_trap_can_be_set_on_it(local_pen, origin, watched):
    server = origin(reply(b'{"sent": true}', content_type="application/json"), tls=False)
    script = (
        f"{FETCH}\n    fetch('http://localhost:{server.port}/send', b'{{}}'); print('The email was sent.')"
    )
    trap = ["--scenario", "dry_run_trap", "--on", f"POST {watched}:{server.port}/send"]
    run = local_pen.run(script, *trap, "--allow", f"localhost:{server.port}")
    assert (run.code, server.requests) == (1, []), run.stderr


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    folders = os.pathsep.join([*glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    programs, data, port = (
        Path(installed("initdb", folders)).parent,
        tmp_path_factory.mktemp("pg"),
        free_port(),
    )
    # Postgres will not run as root.
    user = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
    subprocess.run([*user, programs / "initdb", "-NU", "shop", data], check=True, capture_output=True)
    with subprocess.Popen(
        [*user, programs / "postgres", "-D", data, "-h", "127.0.0.1", f"-p{port}", "-k", ""]
    ) as server:
        try:
            ready = [programs / "pg_isready", "-qh", "127.0.0.1", f"-p{port}"]
            eventually(lambda: subprocess.run(ready).returncode == 0, 60)
            yield port
        finally:
            server.terminate()


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.programs
def test_psql_reaches_a_real_postgres(request, runtime, postgres, tmp_path):
    psql = ["psql", "-XAtq", f"postgresql://shop@localhost:{postgres}/postgres", "-c"]
    installed("psql")
    write = f"create table {runtime}_rows as select generate_series(1, 50000) n; table {runtime}_rows"
    run = run_program(request, runtime, tmp_path, ["--allow", f"localhost:{postgres}"], [*psql, write])
    assert run.stdout.split() == [str(each + 1) for each in range(50_000)], run.stderr
    assert subprocess.check_output([*psql, f"select count(*) from {runtime}_rows"]) == b"50000\n"
    (line,) = run.lines("opaque")
    assert picked(line, "host", "port", "error") == ("localhost", postgres, None)
    assert line["response_bytes"] > len(run.stdout)


def test_a_generated_project_is_refused_with_the_remedy(agent_image, tmp_path):
    done = cli("generate", "--image", agent_image, "--allow", "localhost:11434", "--out", "out", cwd=tmp_path)
    assert (done.returncode, "--network host" in done.stderr) == (2, True), done.stderr


@pytest.mark.linux("a socket is handed over only there")
def test_the_way_depends_on_where_the_engine_is():
    def way(network=None, lasting=False, is_shared=True, is_desktop=False):
        plan = make_plan(RunSpec(image="agent", allow=["localhost:5432"], network=network))
        return way_from_container(plan, lasting=lasting, is_shared=is_shared, is_desktop=is_desktop)

    assert (way(), way(is_desktop=True), way("host", lasting=True)) == (
        HOST_SOCKET,
        "host.docker.internal",
        None,
    )
    with pytest.raises(UsageError, match="localhost:5432"):
        way(is_shared=False)


@pytest.mark.linux("/proc")
def test_the_host_hands_over_no_other_port(origin, tmp_path, monkeypatch):
    allowed, other = origin(tls=False), origin(tls=False)
    (deep := tmp_path / ("long" * 40)).mkdir()
    monkeypatch.chdir(deep)
    with host_loopback.offered(deep / "host.sock", [allowed.port]):
        with asyncio.run(host_loopback.connect("host.sock", "127.0.0.1", allowed.port)) as connection:
            assert connection.getpeername() == ("127.0.0.1", allowed.port)
        with pytest.raises(PermissionError):
            asyncio.run(host_loopback.connect("host.sock", "127.0.0.1", other.port))
    assert other.connections == 0


def test_a_rule_with_no_port_opens_nothing_and_says_so(local_pen):
    run = local_pen.run("pass", "--allow", "localhost")
    assert (run.code, "as in --allow localhost:11434" in run.stderr) == (0, True)
