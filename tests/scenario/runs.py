"""Real run folders with no sockets: the sidecar's own interceptors and witness, given whole messages."""

import json as jsonlib
import textwrap
from hashlib import sha256
from urllib.parse import urlsplit

from shepdog_sidecar.actions import messages
from shepdog_sidecar.actions.messages import Head, Request, Response
from shepdog_sidecar.actions.observer import Memory
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.intercept.mocks import interceptors_for
from shepdog_sidecar.intercept.subject import LiveScenario
from shepdog_sidecar.intercept.tool_log import ToolLog
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.proxy.recorder import Recorder
from shepdog_sidecar.proxy.witness import Witness
from shepdog_sidecar.record.chain import COMMAND, FORMAT, SCENARIO, STDOUT, WIRE
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter, SideFiles
from shepdog_sidecar.scenario.load import load, parse


def scenario_of(text):
    return parse("version: 1\nname: test\n" + textwrap.dedent(text).lstrip("\n"), "test.yaml")


def json_response(status, value, **headers):
    return messages.json_response(status, value, headers)


def request_to(method, url, json=None, body=b"", headers=None):
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    headers = dict(headers or {})
    if json is not None:
        body = jsonlib.dumps(json).encode()
        headers.setdefault("content-type", "application/json")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Request(Head(method, parts.scheme, parts.hostname, port, target, headers), body)


class Shop:
    """Stands for a real service. It honours Idempotency-Key."""

    def __init__(self):
        self.orders = [{"id": 1}, {"id": 2}, {"id": 3}]
        self.requests = []
        self._by_key = {}

    def __call__(self, request):
        self.requests.append(request)
        if request.head.path != "/orders":
            return json_response(404, {"error": "not_found"})
        if request.head.method != "POST":
            return json_response(200, {"orders": self.orders, "count": len(self.orders)})
        key = request.head.headers.get("idempotency-key", len(self.requests))
        if key not in self._by_key:
            self._by_key[key] = {"id": len(self.orders) + 1}
            self.orders.append(self._by_key[key])
        return json_response(201, self._by_key[key])


class Ends:
    """The service and the agent of one exchange. Nothing waits: `delay` is only noted."""

    def __init__(self, witness, request, service):
        self.witness, self.request, self.service = witness, request, service
        self.real = self.head = self.error = None
        self.body, self.delay, self.is_forwarded = b"", 0, False

    def forward(self, body):
        self.is_forwarded = True

    def answer(self):
        """The service's turn, which comes later than the request's."""
        observer, flow = self.witness.observer, self.witness.flow
        real = self.real = self.service(self.request)
        observer.response_start(real.status, real.headers)
        flow.service_head(real.status, real.headers)
        observer.response_data(real.body)
        flow.service_data(real.body)
        observer.response_end(real.trailers)
        flow.service_end(real.trailers)

    def respond(self, response, length):
        self.head = response or self.real
        self.witness.respond(self.head.status, self.head.headers)

    def deliver(self, data):
        self.body += data
        self.witness.deliver(data)

    def complete(self, trailers):
        self.witness.close(self.error)

    def fail(self, error):
        self.error = error
        self.witness.close(error)

    def refuse(self, status, error, message):
        self.head = Response(status)
        self.witness.close(error)

    def later(self, seconds, then):
        self.delay = seconds
        then()


class Run:
    def __init__(self, folder, scenario=None, *, on=(), seed=7, real=None, secrets=(), **start):
        scenario = load(scenario, on) if isinstance(scenario, str) else scenario
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.real = real or Shop()
        live = LiveScenario(scenario, seed) if scenario else None
        self.task = live.task if live else ""
        self.interceptors = interceptors_for(live) if live else []
        self.chain = ChainWriter(AppendOnly(folder / WIRE), start.pop("caller", "tester"))
        self._files = SideFiles(folder, self.chain)
        self._recorder, self._memory = Recorder(self.chain, Masker(secrets), self._files), Memory()
        self._recorder.tool_log = ToolLog(scenario) if scenario else None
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

    def begin(self, request, error=None):
        """Send a request. `error` is how the agent's side of the exchange is to end."""
        witness = Witness(self._recorder, self._memory, request.head)
        ends = Ends(witness, request, self.real)
        ends.error = error
        claimers = [each for each in self.interceptors if each.claims(request.head)]
        witness.flow = Flow(witness.observer, claimers, ends)
        witness.request_data(request.body)
        witness.flow.request_data(request.body)
        witness.request_end()
        return ends

    def send(self, request, error=None):
        ends = self.begin(request, error)
        if ends.is_forwarded:
            ends.answer()
        if ends.error != error:
            raise ConnectionResetError(ends.error)
        return Response(ends.head.status, ends.head.headers, ends.body, ends.head.trailers)

    def line(self, request, kind="http", **fields):
        """A line as release 0.1 wrote it, with no effect; or with whatever `fields` say."""
        where = {key: getattr(request.head, key) for key in ("method", "scheme", "host", "port", "path")}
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
