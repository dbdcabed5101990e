"""What the Kubernetes runtime decides with no cluster. tests/engines has the rest, on a real node."""

import copy
import http.server
import io
import json
import socket
import tarfile
import threading
from contextlib import contextmanager
from pathlib import PurePosixPath

import pytest

from shepdog_sidecar import HarnessError, UsageError, parcel
from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.runtime.kubernetes import registry
from shepdog_sidecar.runtime.kubernetes.admission import check_unchanged
from shepdog_sidecar.runtime.kubernetes.api import Api
from shepdog_sidecar.runtime.kubernetes.manifest import Pull
from shepdog_sidecar.runtime.kubernetes.trial import Images, Trial
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.spec import RunSpec


def trial(**options):
    images = Images(Pull("agent"), Pull("sidecar"), Image("", ["agent"], []), {})
    return Trial(make_plan(RunSpec("agent", kubernetes=True, **options)), images, "job", "run")


@contextmanager
def scripted_server(answer):
    """`answer` takes the request, and gives a status, headers and a value for the body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            # A client of a registry tries TLS first.
            if self.rfile.peek()[0] == 0x16:
                self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
            else:
                super().handle()

        def do_GET(self):
            status, headers, value = answer(self)
            self.send_response(status)
            for name, text in headers.items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def kubeconfig(folder, server):
    parts = {"cluster": {"server": f"http://{server}"}, "user": {}, "context": {"cluster": "a", "user": "a"}}
    config = {f"{kind}s": [{"name": "a", kind: value}] for kind, value in parts.items()}
    (folder / "config").write_text(json.dumps({**config, "current-context": "a"}))
    return str(folder / "config")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"volume": [".:/work"]}, "--volume"),
        ({"local": True}, "--local"),
        ({"compose": "compose.yaml"}, "--compose"),
        ({"network": "mine"}, "--network"),
        ({"user": "nobody"}, "--user"),
        ({"allow": ["localhost:11434"]}, "--allow localhost:11434"),
        ({"allow": ["host.docker.internal:80"]}, "--allow host.docker.internal"),
        ({"upstream_proxy": "http://127.0.0.1:3128"}, "--upstream-proxy"),
    ],
)
def test_what_cannot_work_in_a_cluster_is_refused_by_name(options, named):
    with pytest.raises(UsageError, match=named):
        trial(**options)


def test_no_key_is_in_the_job_and_the_agent_is_given_only_its_own(monkeypatch):
    values = {
        "MODEL_KEY": "model-7f1c9a22",
        "DB_PASSWORD": "hunter2hunter2",
        "SHEPDOG_PROXY_AUTH": "ada:9f3k1xq7",
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    made = trial(
        secret=["MODEL_KEY=a.example"],
        env=["DB_PASSWORD"],
        upstream_proxy="http://proxy.example:3128",
        command=["--api-key", "typed-4b8d2e61"],
    )
    assert set(made.keys.values()) == {*values.values(), "typed-4b8d2e61"}
    assert not [value for value in made.keys.values() if value in json.dumps(made.manifest)]
    given = {
        each["name"]: {
            made.keys[source["key"]]
            for variable in each.get("env", ())
            if (source := variable.get("valueFrom", {}).get("secretKeyRef"))
        }
        for each in made.manifest["spec"]["template"]["spec"]["containers"]
    }
    agents = {"hunter2hunter2", "typed-4b8d2e61"}
    assert given == {"agent": agents, "sidecar": set(made.keys.values()), "evaluator": set()}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda pod: pod.update(hostNetwork=True), "set hostNetwork"),
        (lambda pod: pod["containers"].append({"name": "mesh"}), "added the container mesh"),
        (lambda pod: pod["initContainers"].append({"name": "mesh", "restartPolicy": "Always"}), "mesh"),
        (
            lambda pod: pod["containers"][0]["volumeMounts"].append({"name": "token", "mountPath": "/token"}),
            "mounted /token in the agent",
        ),
        (lambda pod: pod["containers"][0]["securityContext"].update(privileged=True), "privileges"),
    ],
)
def test_a_pod_that_a_webhook_opened_is_not_started(change, said):
    sent = trial().manifest["spec"]["template"]["spec"]
    admitted = copy.deepcopy(sent)
    check_unchanged(sent, admitted)
    change(admitted)
    with pytest.raises(HarnessError, match=said):
        check_unchanged(sent, admitted)


def test_only_the_records_own_plain_files_come_out_of_an_archive(tmp_path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in (
            "records/run/wire.jsonl",
            "records/run/../../up",
            "/outside",
            "records/other/wire.jsonl",
        ):
            archive.addfile(tarfile.TarInfo(name))
        link = tarfile.TarInfo("records/run/link")
        link.type, link.linkname = tarfile.SYMTYPE, "wire.jsonl"
        archive.addfile(link)
    parcel.unpack(packed, {PurePosixPath("records/run"): tmp_path / "a/b/run"})
    assert [each for each in tmp_path.rglob("*") if not each.is_dir()] == [tmp_path / "a/b/run/wire.jsonl"]


def test_a_call_that_is_told_to_slow_down_is_made_again(tmp_path):
    answers = [(429, {}, {"message": "too many requests"}), (200, {}, {"items": []})]
    with scripted_server(lambda _: answers.pop(0)) as server:
        assert Api(kubeconfig(tmp_path, server), None).call("GET", "pods") == {"items": []}


def test_no_cluster_is_said_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        api = Api(kubeconfig(tmp_path, f"127.0.0.1:{closed.getsockname()[1]}"), None)
        with pytest.raises(HarnessError, match=r"does not answer: .*refused"):
            api.call("GET", "pods")
    (tmp_path / "config").write_text("users: [token: s3cret")
    with pytest.raises(HarnessError, match="it is not a kubeconfig"):
        Api(str(tmp_path / "config"), None)


def test_the_command_is_read_from_a_registry_that_asks_for_a_login(tmp_path, monkeypatch):
    index = [{"digest": "a", "platform": {"os": "unknown"}}, {"digest": "b", "platform": {"os": "linux"}}]
    held = {
        "manifests/1": {"manifests": index},
        "manifests/b": {"config": {"digest": "c"}},
        "blobs/c": {"config": {"Entrypoint": ["python"], "Cmd": ["agent.py"]}},
    }

    def answer(request):
        login = request.headers["Authorization"]
        if request.path.startswith("/token") and login == "Basic YWRhOnB3":
            return 200, {}, {"token": "t"}
        if login == "Bearer t":
            return 200, {}, held[request.path.removeprefix("/v2/team/agent/")]
        return 401, {"WWW-Authenticate": f'Bearer realm="http://{server}/token",service="s"'}, {}

    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with scripted_server(answer) as server:
        (tmp_path / "config.json").write_text('{"auths": {}}')
        with pytest.raises(registry.Unreadable, match="401"):
            registry.describe(f"{server}/team/agent:1")
        (tmp_path / "config.json").write_text(json.dumps({"auths": {server: {"auth": "YWRhOnB3"}}}))
        assert registry.describe(f"{server}/team/agent:1") == Image("c", ["python"], ["agent.py"])
