"""Real clients in a real pen, held to the table that the docs publish."""

import pytest

from shepdog_sidecar.pen import trust
from shepdog_sidecar.pen.addresses import HOSTNAME
from tests.trust import published, served
from tests.trust.agent.clients import CLIENTS, MODES
from tests.trust.runs import SCRIPTS, answered, run_image

ROWS = {
    "curl": "curl",
    "curl-6": "`curl -6`",
    "curl-http2": "`curl --http2`",
    "wget": "wget",
    "git": "git",
    "pip": "pip",
    "uv": "uv",
    "urllib": "urllib",
    "requests": "requests",
    "httpx": "httpx with `trust_env=False`",
    "aiohttp": "aiohttp",
    "boto3": "boto3",
    "node": "Node's `fetch`, Debian's build",
    "deno": "Deno's `fetch`",
    "java": "Java's `HttpClient`",
    "ruby": "Ruby's `Net::HTTP`",
}
# So that a "No" in the table cannot come from a client that is merely broken.
COMPLAINTS = {"curl-6": "Could not resolve host", "uv": "UnknownIssuer", "deno": "UnknownIssuer"}


def serve_repositories(world, folder):
    repository, index = served.git_repository(folder), served.package_index()
    for mode in MODES:
        for name, files in {"git": repository, "pip": index, "uv": index}.items():
            for path, content in files.items():
                world.serve(f"{mode}/{name}/{path}", content)


# One test a run, since tests that shared one would repeat it on each of pytest-xdist's workers.
@pytest.mark.docker
@pytest.mark.timeout(900)
@pytest.mark.parametrize("user", [[], ["--user", "65534:65534", "--read-only"]], ids=["root", "nobody"])
def test_each_client_does_what_the_table_says(user, clients_image, docker_world, tmp_path):
    serve_repositories(docker_world, tmp_path)
    command = ["python", "/agent/clients.py", "https://api.example"]
    run = run_image(clients_image, docker_world, tmp_path, *user, "-v", SCRIPTS, "--", *command)

    table = published.table()
    recorded = {"/".join(path.split("/")[1:3]) for path in answered(run)}
    for key, ending in run.said.items():
        mode, name = key.split("/")
        works = table[ROWS[name]][mode]
        assert (ending["code"] == 0, key in recorded) == (works, works), f"{key}: {ending['stderr']}"
        assert works or COMPLAINTS[name] in ending["stderr"], key
    assert run.said["usual/curl-http2"]["stdout"].endswith("HTTP/2")
    assert "AAAA" in {line["type"] for line in run.lines("dns")}
    assert {line["host"] for line in run.lines("tls_rejected")} == {"api.example"}
    # Nothing reached the stand-in unseen, and no client looked for another host.
    assert sorted(answered(run)) == sorted(each["path"].partition("?")[0] for each in docker_world.seen())
    assert {line["host"] for line in run.lines() if "host" in line} <= {"api.example", HOSTNAME}


def test_the_table_has_no_row_that_is_not_run():
    assert ROWS.keys() == CLIENTS.keys()
    # test_layouts.py runs Go.
    assert set(published.table()) == {*ROWS.values(), "Go, static, in an image with no shell"}


def test_the_docs_name_every_variable_and_store():
    variables = [name for name, value in trust.environment().items() if value]
    assert [name for name in (*variables, *trust.STORE_NAMES) if f"`{name}`" not in published.PAGE] == []
