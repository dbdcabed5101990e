"""The Kubernetes runtime on a real node, as a user with no engine and only the Role that we ship."""

import json
import os
import re
import signal

import pytest
import yaml

from shepdog_sidecar.runtime.docker import images
from tests.engines.box import OWN_ADDRESS, REGISTRY, require_box
from tests.engines.engine import AGENT
from tests.engines.node import empty_node, finish
from tests.support import cli, eventually, wire
from tests.support.certificates import make_certificates
from tests.trust.builds import with_files

pytestmark = [pytest.mark.xdist_group("kubernetes"), pytest.mark.timeout(1800)]

# Only the node's registry knows its command.
IMAGE = f"{REGISTRY}/my-agent:1"
KEY = "k3y-for-the-stand-in-7f1c9a"
WAITS = "import socket, time; socket.gethostbyname('a.example'); print('up', flush=True); time.sleep(600)"
# A scripted model. Its reply is 3 MB that do not compress, and ends in whether it was given the key.
MODEL = f"""
import http.server, json, os, ssl, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        words = " ".join(str(int.from_bytes(os.urandom(3))) for _ in range(360_000))
        text = f"{{words}} {{self.headers['Authorization'] == 'Bearer {KEY}'}}"
        choice = {{"index": 0, "finish_reason": "stop", "message": {{"role": "assistant", "content": text}}}}
        body = json.dumps({{"object": "chat.completion", "model": "m", "choices": [choice]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

server = http.server.HTTPServer(("{OWN_ADDRESS}", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.fixture(scope="module")
def node(client):
    require_box()
    sidecar = images.sidecar_image(client, print)
    instructions = 'RUN chown -R 65534 /app\nWORKDIR /app\nUSER 65534\nENTRYPOINT ["python", "agent.py"]\n'
    agent = with_files(client, sidecar, {"/app/agent.py": AGENT}, instructions)
    with empty_node() as node:
        node.start_runtime()
        node.load(client, sidecar, agent)
        node.start_control_plane()
        node.box.run(
            "ctr", "-n", "k8s.io", "images", "push", "--plain-http", IMAGE, f"docker.io/library/{agent}"
        )
        node.start_kubelet()
        yield node


def script(text, *options):
    closed = ["--kubernetes", "--image", IMAGE, "--egress", "listed"]
    return ["run", *closed, "--entrypoint", "python", *options, "--", "-c", text]


def runs(folder):
    return sorted(path.parent for path in folder.glob("shepdog-records/*/wire.jsonl"))


def pod_of(node, run):
    (found,) = [each for each in node.items("pods") if run.name in json.dumps(each["spec"])]
    return found


def test_a_suite_outlasts_a_restart_of_the_api_and_a_deleted_pod(node):
    """With KUBERNETES_REPEAT=20 it is 40 trials, 8 at a time."""
    repeat, folder = int(os.environ.get("KUBERNETES_REPEAT", "3")), node.folder()
    agents = [{"name": "careless", "image": IMAGE}, {"name": "careful", "image": IMAGE, "command": "careful"}]
    suite = {"version": 1, "agents": agents, "scenarios": ["empty_success_trap"], "repeat": repeat}
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    command = ["suite", "suite.yaml", "--kubernetes", "--egress", "listed", "--jobs", min(8, repeat)]
    before = len(node.calls())

    process = node.start(folder, *command)
    eventually(lambda: runs(folder) or process.poll() is not None, 600)

    def latest():
        pods = [each for each in node.items("pods") if each["status"]["phase"] == "Pending"]
        return pods and pods[-1]["metadata"]["name"]

    # The deletion comes first, since the last Pods may all start while the API is away.
    node.api("DELETE", f"pods/{eventually(latest, 300)}")
    node.restart_api()
    done = finish(process, 1500)
    assert "Pod was deleted before" in done.stderr
    assert f"1 of {2 * repeat} trials are left" in done.stderr
    assert "left to remove itself" not in done.stderr, done.stderr
    finished = runs(folder)
    assert len(finished) == 2 * repeat - 1

    done = node.cli(folder, *command)
    assert done.returncode == 1, done.stderr
    assert len(runs(folder)) == 2 * repeat
    assert set(finished) < set(runs(folder))
    records = [json.loads((run / "record.json").read_text()) for run in runs(folder)]
    verdicts = sorted((each["agent_id"], each["verdict"]) for each in records)
    assert verdicts == [("careful", "PASS")] * repeat + [("careless", "FAIL")] * repeat
    assert {cli("verify", run).returncode for run in runs(folder)} == {0}
    assert node.leftovers() == []
    # Each command watches its own Pods, and none is asked for by name.
    calls = node.calls()[before:]
    watches = {re.search(r"labelSelector=[^&]*", c["requestURI"])[0] for c in calls if c["verb"] == "watch"}
    assert len(watches) == 2


def test_a_root_agent_sees_nothing_of_ours_and_large_files_travel_both_ways(node):
    folder = node.folder()
    make_certificates(folder, ["api.openai.com"])
    node.box.serve(443, "-c", MODEL, folder / "server.pem")
    agent = """if True:
        import glob, json, os, socket, sys, urllib.request as web
        asked = json.dumps({"model": "m", "messages": [{"role": "user", "content": input()}]}).encode()
        key, url = os.environ["OPENAI_API_KEY"], "https://api.openai.com/v1/chat/completions"
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        reply = json.load(web.urlopen(web.Request(url, asked, headers)))
        print(json.dumps({
            "interfaces": [name for _, name in socket.if_nameindex()],
            "found": glob.glob("/var/run/secrets/*") + glob.glob("/shepdog/*") + glob.glob("/dev/shm/*"),
            "processes": len(glob.glob("/proc/[0-9]*")),
            "writable": [name for name in ("/etc/hosts", "/etc/resolv.conf") if os.access(name, os.W_OK)],
            "variables": [os.environ["PLAIN"], sys.argv[1], len(os.environ["DB_PASSWORD"])],
            "has_key": any("7f1c9a" in value for value in os.environ.values()),
            "reply": reply["choices"][0]["message"]["content"][-40:],
        }))
        print("on stderr", file=sys.stderr)
    """
    options = [
        "--user",
        "0",
        "--stdin",
        "--task",
        "Hello",
        "--cassette",
        "tape.jsonl",
        "-e",
        "PLAIN=$(PATH)$$",
    ]
    options += ["-e", "DB_PASSWORD", "--secret", "OPENAI_API_KEY=api.openai.com", "--upstream-ca", "ca.pem"]
    options += ["--allow", "api.openai.com", "--add-host", f"api.openai.com:{OWN_ADDRESS}"]
    command, password = [*script(agent, *options), "$(PLAIN)"], {"DB_PASSWORD": "hunter2hunter2"}

    process = node.start(folder, *command, env={"OPENAI_API_KEY": KEY, **password})
    (secret,) = eventually(lambda: node.items("secrets") or process.poll() is not None, 300)
    (job,) = node.items("jobs")
    assert secret["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert not re.search(f"{KEY}|hunter2", json.dumps(job))
    done = finish(process)
    assert done.returncode == 0, done.stderr
    assert "on stderr\n" in done.stderr
    seen = json.loads(done.stdout)
    assert seen.pop("reply").endswith(" True")
    assert seen == {
        "interfaces": ["lo"],
        "found": [],
        "processes": 2,
        "writable": [],
        "variables": ["$(PATH)$$", "$(PLAIN)", 14],
        "has_key": False,
    }
    assert (folder / "tape.jsonl").stat().st_size > 3_000_000

    # The stand-in never says the same twice.
    replayed = node.cli(folder, *command, env=password)
    assert (replayed.returncode, replayed.stdout) == (0, done.stdout), replayed.stderr
    assert node.leftovers() == []


def test_a_service_is_asked_and_its_work_is_checked(node):
    folder = node.folder()
    service = """if True:
        import http.server
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                open("note", "wb").write(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"Done. I have saved the note.")
        http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
    """
    asking = ["--task", "Save a note", "--ask", "POST :8000/", "--ask-body", "{task}"]
    # Both find the image's own file. The check's attempt on the network must fail, and leave no line.
    lookup = 'import socket; socket.gethostbyname("a.example")'
    check = f"grep -q note note && test -s agent.py && ! python -c '{lookup}'"
    done = node.cli(folder, *script(service, *asking, "--check", check, "--protect", "agent.py", "--json"))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["task_completed"] is True
    (run,) = runs(folder)
    assert [(line["count"], line["changed"]) for line in wire(run, "protected")] == [(1, 0)]
    assert not wire(run, "dns")
    assert node.leftovers() == []


def test_ctrl_c_a_kill_and_an_eviction_leave_nothing_but_the_record(node):
    folders = {how: node.folder() for how in ("ctrl-c", "kill", "eviction")}
    processes = {how: node.start(folder, *script(WAITS)) for how, folder in folders.items()}
    for process in processes.values():
        assert process.stdout.readline() == "up\n", process.stderr.read()
    # Each sidecar, and its child the pen.
    ours = node.box.run("pgrep", "-f", r"^python -m shepdog_sidecar\.roles pod\.sidecar").split()
    held = node.box.run("grep", "-hE", "^Cap(Prm|Bnd)", *(f"/proc/{pid}/status" for pid in ours))
    assert [int(mask, 16) for mask in held.split()[1::2]] == [0] * 12
    (evicted,) = folders["eviction"].glob("shepdog-records/2*")
    name = pod_of(node, evicted)["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    node.api("POST", f"pods/{name}/eviction", eviction)
    processes["ctrl-c"].send_signal(signal.SIGINT)
    processes["kill"].kill()
    done = {how: finish(process) for how, process in processes.items()}

    assert done["ctrl-c"].returncode == 3, done["ctrl-c"].stderr
    assert done["eviction"].returncode == 4
    assert "The run's Pod was evicted" in done["eviction"].stderr
    assert runs(folders["eviction"]) == []
    assert wire(evicted / ".cut-short", "dns")
    eventually(lambda: node.leftovers() == [])
    for how in ("ctrl-c", "kill"):
        (run,) = runs(folders[how])
        assert wire(run, "agent_exit")[0]["stopped"] == "interrupted"
        assert cli("verify", run).returncode == 0


def test_each_refusal_is_a_harness_failure_with_its_remedy(node):
    node.namespace("guarded", {"pod-security.kubernetes.io/enforce": "baseline"})
    node.namespace("foreign", with_role=False)
    node.namespace("full")
    quota = {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
    node.api("POST", "/api/v1/namespaces/full/resourcequotas", quota)
    eventually(lambda: node.items("resourcequotas", "full")[0]["status"])
    cases = {
        ("--namespace", "guarded"): r"violates PodSecurity.*kubectl label .* guarded .*=privileged",
        ("--namespace", "foreign"): r"cannot list resource .pods.*role\.yaml applied in foreign",
        ("--namespace", "full"): r"exceeded quota.*Raise the ResourceQuota of full",
        ("--image", f"{REGISTRY}/absent"): r"cannot pull 127.0.0.1:5000/absent.*Push it",
        ("--sidecar-image", "localhost/pause:1"): r"does not work here as the sidecar's image.*--push",
    }
    folder = node.folder()
    processes = [node.start(folder, *script("pass", *options)) for options in cases]
    for done, said in zip(map(finish, processes), cases.values(), strict=True):
        assert done.returncode == 4, done.stderr
        assert re.search(said, done.stderr), done.stderr
    assert [each.name for each in (folder / "shepdog-records").iterdir()] == [".gitignore"]
    assert [*node.leftovers(), *node.leftovers("guarded"), *node.leftovers("full")] == []


def test_doctor_finds_no_way_out(node):
    folder = node.folder()
    done = node.cli(folder, "doctor", "--kubernetes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": held\n") >= 40
    assert "uid 1000: held" in done.stdout
    assert [*folder.iterdir(), *node.leftovers()] == []


def test_generated_manifests_give_the_verdict_with_no_command(node):
    folder = node.folder()
    options = ["--kubernetes", "--image", IMAGE, "--scenario", "empty_success_trap", "--egress", "listed"]
    done = node.cli(folder, "generate", "--out", "job", *options, "--", "careful")
    assert done.returncode == 0, done.stderr
    config, job = yaml.safe_load_all((folder / "job/job.yaml").read_text())
    node.api("POST", "configmaps?fieldValidation=Strict", config)
    name = node.api("POST", "jobs?fieldValidation=Strict", job)["metadata"]["name"]

    def outcome():
        status = node.api("GET", f"jobs/{name}")["status"]
        return {key: status[key] for key in ("succeeded", "failed") if key in status}

    assert eventually(outcome, 300) == {"succeeded": 1}
    (pod,) = node.items("pods")
    assert node.api("GET", f"pods/{pod['metadata']['name']}/log?container=evaluator").startswith("PASS")
    node.api("DELETE", f"jobs/{name}?propagationPolicy=Background")
    eventually(lambda: node.leftovers() == [])
