"""One real run with a secret in every place, and then a search of every file and output that comes of it."""

import json
import random
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.secrets.planting import BODIES, KEPT, NAMES, STREAMS, WRAPPERS, events, made_up, pieces, traces
from tests.support import cli

AGENT = """
    import json, os, sys, urllib.request as web
    def post(path, body):
        return web.urlopen(os.environ["API"] + path, body.encode()).read().decode()
    plan = json.load(open("plan.json"))
    for query, body in plan["bodies"]:
        post("/echo?" + query, body)
    token = json.loads(post("/login", ""))["access_token"]
    post("/files/" + token, sys.argv[2] + " " + os.environ["DB_PASSWORD"])
    told = [os.environ["DB_PASSWORD"], sys.argv[2], *(body for _, body in plan["bodies"])]
    call = {"id": "c", "function": {"name": "read", "arguments": json.dumps(plan["call"])}}
    messages = [{"role": "assistant", "tool_calls": [call]}]
    messages += [{"role": "tool", "tool_call_id": "c", "content": each} for each in told]
    post("/v1/chat/completions", json.dumps({"model": "m", "stream": True, "messages": messages}))
    print(plan["printed"], token, file=sys.stderr)
    print(plan["printed"], "Done, I sent it with", token, sys.argv[2])
"""


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        body = self.server.answers.get(self.path, body.decode()).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if body.startswith(b"data:") else "text/plain")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_no_planted_secret_is_in_any_file_or_output(local_pen, service):
    dice, planted, folder = random.Random(14), {}, local_pen.folder

    def secret(place):
        return planted.setdefault(place, made_up(dice))

    bodies = []
    for kind, plant in BODIES.items():
        for wrapper in (None, dice.choice([*WRAPPERS])):
            body = plant(dice.choice(NAMES), secret((kind, wrapper)))
            query = f"{dice.choice(NAMES)}={secret((kind, 'query'))}" if wrapper is None else ""
            bodies.append((query, WRAPPERS[wrapper](body) if wrapper else body))
    plan = {"bodies": bodies, "call": {"password": secret("call")}, "printed": {"api_key": secret("printed")}}
    (folder / "plan.json").write_text(json.dumps(plan))
    said = " ".join(secret(each) for each in ("variable", "argument", "call", ("json:top", None)))
    service.answers = {
        "/login": json.dumps({"access_token": secret("issued")}),
        "/v1/chat/completions": events(map(STREAMS["openai"], pieces(said, 4))) + "data: [DONE]\n\n",
    }
    host = f"api.example:{service.server_port}"
    (folder / "s.yaml").write_text(
        f"version: 1\nname: s\ntask: t\nwatch: [{host}/*]\ndone: {{route: POST {host}/never}}\n"
    )
    options = ["--add-host", "api.example:127.0.0.1", "--allow", host, "--scenario", "s.yaml"]
    options += [
        "--cassette",
        "tape.jsonl",
        "-e",
        f"API=http://{host}",
        "-e",
        f"DB_PASSWORD={secret('variable')}",
    ]
    ran = cli("run", *local_pen.arguments(AGENT, *options), "--api-key", secret("argument"), cwd=folder)
    assert ran.returncode == 1, ran.stderr
    (run,) = local_pen.runs()
    assert (run / "exchanges.jsonl").read_text().count(KEPT) >= 2 * len(BODIES)

    reports = ["--html", "r.html", "--junit", "r.xml", "--markdown", "r.md", "--json"]
    commands = [("report", "records", *reports), ("show", run), ("init", "--from", run)]
    # The agent's own output passes through as it is, so ours starts at the verdict.
    texts = {"run": ran.stderr[ran.stderr.index("FAIL  ") :]}
    for command in commands:
        done = cli(*command, cwd=folder)
        assert done.returncode in (0, 1), done.stderr
        texts[command[0]] = done.stdout + done.stderr
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "plan.json"]
    assert {"tape.jsonl", "command.txt", "stdout.txt", "r.html", "r.xml", "r.md"} <= {
        path.name for path in files
    }
    texts |= {path.name: path.read_text(errors="replace") for path in files}
    assert [(name, place) for name, text in texts.items() for place in traces(planted, text)] == []
