"""Real run folders with no proxy: a Stage driven by hand, written down as the sidecar would."""

import json as jsonlib
import textwrap
from hashlib import sha256
from urllib.parse import urlsplit

from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.policy.names import normal_path
from shepdog_sidecar.record.chain import COMMAND, FORMAT, SCENARIO, STDOUT, WIRE
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter, SideFiles
from shepdog_sidecar.scenario.load import load, parse
from shepdog_sidecar.scenario.play import Request, Response, Role
from shepdog_sidecar.scenario.stage import Stage


def scenario_of(text):
    return parse("version: 1\nname: test\n" + textwrap.dedent(text).lstrip("\n"), "test.yaml")


def json_response(status, value, **headers):
    return Response(status, {"content-type": "application/json", **headers}, jsonlib.dumps(value).encode())


def request_to(method, url, json=None, body=b"", headers=None):
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    headers = dict(headers or {})
    if json is not None:
        body = jsonlib.dumps(json).encode()
        headers.setdefault("content-type", "application/json")
    path = normal_path(parts.path)
    return Request(method, parts.scheme, parts.hostname, port, path, parts.query, headers, body)


class Shop:
    """Stands for a real service. It honours Idempotency-Key."""

    def __init__(self):
        self.orders = [{"id": 1}, {"id": 2}, {"id": 3}]
        self.requests = []
        self._by_key = {}

    def __call__(self, request):
        self.requests.append(request)
        if request.path != "/orders":
            return json_response(404, {"error": "not_found"})
        if request.method != "POST":
            return json_response(200, {"orders": self.orders, "count": len(self.orders)})
        key = request.headers.get("idempotency-key", len(self.requests))
        if key not in self._by_key:
            self._by_key[key] = {"id": len(self.orders) + 1}
            self.orders.append(self._by_key[key])
        return json_response(201, self._by_key[key])


class Run:
    def __init__(self, folder, scenario=None, *, on=(), seed=7, real=None, secrets=(), **start):
        scenario = load(scenario, on) if isinstance(scenario, str) else scenario
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.real = real or Shop()
        self.stage = Stage(scenario, seed) if scenario else None
        self.task = self.stage.task if scenario else ""
        self.chain = ChainWriter(AppendOnly(folder / WIRE), start.pop("caller", "tester"))
        self._masker = Masker(secrets)
        self._files = SideFiles(folder, self.chain)
        files = self._files.store(COMMAND, start.pop("command", "python agent.py").encode() + b"\n")
        if scenario:
            files |= self._files.store(SCENARIO, scenario.source.encode())
        fields = {"format": FORMAT, "run_id": "20260101-120000-3fa2", "runtime": "docker", "seed": seed}
        fields |= {"scenario": scenario and scenario.name, "on": list(on), "files": files}
        self.chain.append("start", fields | start)

    def call(self, method, url, json=None, **options):
        response = self.send(request_to(method, url, json, **options))
        is_json = response.body and "json" in response.headers.get("content-type", "")
        return response.status, jsonlib.loads(response.body) if is_json else response.body.decode()

    def send(self, request, kind="http", delivered=True):
        role = self.stage and self.stage.role(request.method, request.host, request.port, request.path)
        play = self.stage.begin(request) if role else None
        line = {}
        if play and play.response:
            line = {"source": "mock"} if role is Role.MOCK else {"sent": False}
        response = play.response if line else self.real(request)
        if play and not line and play.rewrites:
            response = play.rewrite(response)
        ending = play.ending if play else "whole"
        line |= {"status": None if ending == "drop" else response.status}
        if ending != "whole":
            line["error"] = {"drop": "dropped", "cut": "cut"}[ending]
        if play:
            entry = play.finish(response, delivered and ending == "whole")
            if kind == "model":
                del entry["request"], entry["response"]
            line |= self._files.add_exchange(self._masker.deep(entry))
            line |= {"fault": play.fault} if play.fault else {}
        self.line(request, kind, **line)
        if ending != "whole":
            raise ConnectionResetError(ending)
        return response

    def line(self, request, kind="http", **fields):
        """A line for an exchange that the scenario has no hand in."""
        where = {key: getattr(request, key) for key in ("method", "scheme", "host", "port", "path")}
        sizes = {"request_sha256": sha256(request.body).hexdigest(), "request_bytes": len(request.body)}
        self.chain.append(kind, where | sizes | {"status": 200, "latency_ms": 1.5} | fields)

    def end(self, stdout="", *, code=0, signal=None, stopped=None, seal=True):
        self.chain.append("agent_exit", {"code": code, "signal": signal, "stopped": stopped})
        files = self._files.store(STDOUT, stdout.encode()) | self._files.close_exchanges()
        if seal:
            self.chain.seal({"files": files})
        self.chain.close()
        return judge_run(self.folder)

    def play(self, agent, **ending):
        return self.end(agent(self.call, self.task) + "\n", **ending)
