"""Exchanges broken at every point, by either side, on their way through the real proxy."""

import gzip
import itertools
import os
import random
import re
import socket
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import pytest

from shepdog_sidecar.actions.action import Actions
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.record.events import read_events
from tests.services import wires
from tests.support import eventually
from tests.support.origins import END, Origin, answering, chunk, head, reply

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("SHEPDOG_TEST_SEED", "1"))
CLIENT = Path(__file__).with_name("breaking_client.py").read_text()
HOSTS = ("watched.example", "other.example")
SCENARIO = "{version: 1, name: broken, watch: [watched.example], done: {route: watched.example}}"
BY_CLIENT = ("leaves in its head", "leaves in its body", "leaves unanswered", "reads the head", "reads some")
BY_SERVER = ("is down", "dies idle", "dies silent", "dies in its head", "dies after its head")
BY_SERVER += ("dies in its body",)
FRAMINGS = ("length", "chunked", "close")
# Long enough, most often, for the other side's break to come between two steps. Any order must be right.
PAUSE = 0.03


@dataclass
class Leg:
    """One HTTP exchange. The older MCP transport and a task each take two."""

    method: str
    path: str
    asks: bytes
    status: int
    body: bytes
    gives: str
    does_the_work: bool = True
    point: str = ""


@dataclass
class Case:
    number: int
    protocol: str
    host: str
    point: str
    fate: str
    framing: str
    dice: random.Random = field(repr=False)
    legs: list = field(default_factory=list, repr=False)
    has_worked: threading.Event = field(default_factory=threading.Event, repr=False)
    # The server's own account.
    in_ledger: bool = False

    def __post_init__(self):
        wire, dice, root = wires.WIRES[self.protocol], self.dice, f"/c{self.number}"
        # A gateway's error says nothing of what went on behind it.
        self.is_to_commit = self.fate == "done" or (self.fate == "gateway" and dice.random() < 0.5)
        status, body = wire.done if self.fate == "done" else wire.refused
        first = Leg("POST", root + wire.path, wire.asks, status, body, wire.gives)
        self.legs, self.heads_first = [first], wire.heads_first and dice.random() < 0.5
        if self.fate in ("error", "gateway"):
            first.status = dice.choice([400, 429, 500, 503] if self.fate == "error" else [502, 504])
            first.body, first.gives = b"<html>Sorry</html>", "text/html"
        elif self.protocol == "mcp-sse":
            first.status, first.body, first.gives = 202, b"Accepted", "text/plain"
            self.legs.insert(0, Leg("GET", f"{root}/sse", b"", 200, body, wire.gives, False))
        elif self.protocol == "mcp-task":
            first.body, poll = (each.replace(b"TASK", root.encode()) for each in (wires.TASK[1], wires.POLL))
            self.legs.append(Leg("POST", first.path, poll, 200, body, wire.gives, False))
        for leg in self.legs:
            leg.path = leg.path.replace("session=1", f"session={self.number}")
        dice.choice(self.legs).point = self.point

    def work(self, leg):
        if leg.does_the_work:
            self.in_ledger = self.is_to_commit
            self.has_worked.set()


def plan_of(case, leg, ports):
    is_h2, headers = case.protocol == "grpc", wires.WIRES[case.protocol].headers
    port = ports["down" if leg.point == "is down" else "h2" if is_h2 else "h1"]
    if is_h2:
        connection = h2.connection.H2Connection()
        connection.initiate_connection()
        where = {":method": "POST", ":scheme": "http", ":authority": f"{case.host}:{port}", ":path": leg.path}
        connection.send_headers(1, [*(where | headers).items()])
        start = connection.data_to_send()
        connection.send_data(1, leg.asks, end_stream=True)
        rest = connection.data_to_send()
    else:
        headers = {"accept": wires.EVENTS} if leg.method == "GET" else headers
        headers = headers | {
            "host": f"{case.host}:{port}",
            "connection": "close",
            "content-length": len(leg.asks),
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        start, rest = f"{leg.method} {leg.path} HTTP/1.1\r\n{lines}\r\n".encode(), leg.asks
    sends = {
        "leaves in its head": start[:-4],
        "leaves in its body": start + rest[: case.dice.randrange(len(rest) or 1)],
    }.get(leg.point, start + rest)
    reads = {"reads the head": "head", "reads some": "some"}.get(leg.point, "all")
    return {
        "host": case.host,
        "port": port,
        "is_h2": is_h2,
        "is_stream": leg.method == "GET" and leg.point != "leaves in its head",
        "sends": sends.decode("latin-1"),
        "reads": None if leg.point.startswith("leaves") else reads,
        "waits": case.dice.choice([0, PAUSE / 2, PAUSE * 3]),
    }


class Server:
    def __init__(self, cases):
        self._cases = cases
        self.busy = set()

    def _case(self, path):
        return self._cases[int(re.match(r"/c(\d+)", path)[1])]

    def speaking(self, version):
        def script(peer):
            self.busy.add(peer)
            try:
                version(peer)
            finally:
                self.busy.discard(peer)

        return script

    def h1(self, peer):
        request = peer.request()
        case = self._case(request.target)
        leg = next(each for each in case.legs if each.asks == request.body)
        dice, body = case.dice, leg.body
        fields = {"content_type": leg.gives, "connection": "close"}
        opening = b""
        if leg.method == "GET":
            opening = b"event: endpoint\r\ndata: %s\r\n\r\n" % case.legs[1].path.encode()
        elif dice.random() < 0.3:
            body, fields["content_encoding"] = gzip.compress(body), "gzip"
        if case.framing == "chunked":
            fields["transfer_encoding"] = "chunked"
            opening, body = opening and chunk(opening), chunk(body) + END
        elif case.framing == "length" and not opening:
            fields["content_length"] = len(body)
        self._answer(peer, case, leg, head(leg.status, **fields) + opening, body)

    def h2(self, peer):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(False, header_encoding="utf-8"))
        connection.initiate_connection()
        events = {}
        while h2.events.StreamEnded not in events:
            if not (data := peer.recv()):
                return
            events |= {type(each): each for each in connection.receive_data(data)}
            peer.send(connection.data_to_send())
        asked = events[h2.events.RequestReceived]
        case = self._case(dict(asked.headers)[":path"])
        (leg,) = case.legs
        if h2.events.StreamReset in events:
            case.work(leg)
            return
        connection.send_headers(asked.stream_id, [(":status", str(leg.status)), ("content-type", leg.gives)])
        start = connection.data_to_send()
        connection.send_data(asked.stream_id, leg.body, end_stream=leg.status != 200)
        if leg.status == 200:
            code = "0" if case.fate == "done" else "9"
            connection.send_headers(asked.stream_id, [("grpc-status", code)], end_stream=True)
        self._answer(peer, case, leg, start, connection.data_to_send())
        if not leg.point.startswith("dies"):
            peer.wait_for_close()

    def _answer(self, peer, case, leg, start, body):
        dice = case.dice
        is_late = case.heads_first and leg.status in (200, 202)
        cut, middle = dice.randrange(1, len(start)), dice.randrange(1, len(body))
        patience = 1 if case.point else 60
        steps = [
            ("dies idle", lambda: is_late or case.work(leg)),
            ("dies silent", lambda: peer.send(start[:cut])),
            ("dies in its head", lambda: peer.send(start[cut:])),
            ("dies after its head", lambda: case.work(leg)),
            # A stream has nothing to say until its call has come.
            (None, lambda: leg.method == "POST" or case.has_worked.wait(patience) or peer.reset()),
            (None, lambda: peer.send(body[:middle])),
            ("dies in its body", lambda: peer.send(body[middle:])),
        ]
        for point, step in steps:
            if point:
                time.sleep(PAUSE)
            if point == leg.point:
                if dice.random() < 0.5:
                    peer.reset()
                return
            step()


def effects_by_case(folder):
    actions, found = Actions(folder), []
    assert read_events(folder, lambda event: found.extend(actions.see(event))).sealed
    by_case = defaultdict(list)
    for action in found + actions.rest():
        if action.writes:
            by_case[int(re.match(r"/c(\d+)", action.event.path)[1])].append(action.effect)
    return by_case


def test_no_effect_contradicts_the_ledger(local_pen):
    dice = random.Random(SEED)
    kinds = [
        (protocol, host, point, fate, framing)
        for protocol, host, point in itertools.product(wires.WIRES, HOSTS, ("", *BY_CLIENT, *BY_SERVER))
        for fate in ("done", "refused", dice.choice(["error", "gateway"]))
        # How a body's end is marked decides whether a cut in it shows.
        for framing in (FRAMINGS if point in BY_SERVER[-2:] else [dice.choice(FRAMINGS)])
    ]
    cases = [Case(number, *kind, random.Random(dice.random())) for number, kind in enumerate(kinds)]
    server = Server(cases)
    (local_pen.folder / "broken.yaml").write_text(SCENARIO)
    with (
        closing(Origin(server.speaking(server.h1))) as one,
        closing(Origin(server.speaking(server.h2))) as two,
        socket.socket() as down,
    ):
        down.bind(("127.0.0.1", 0))
        ports = {"h1": one.port, "h2": two.port, "down": down.getsockname()[1]}
        plan = wires.spell([[plan_of(case, leg, ports) for leg in case.legs] for case in cases])
        with closing(Origin(answering(reply(plan)))) as planner:
            hosts = [word for host in HOSTS for word in ("--add-host", f"{host}:127.0.0.1", "--allow", host)]
            address = f"PLAN={planner.url(host=HOSTS[1])}"
            run = local_pen.run(CLIENT, *hosts, "--scenario", "broken.yaml", "--env", address)
        assert run.said == len(cases)
        eventually(lambda: not server.busy)

    by_case = effects_by_case(run.folder)
    wrong, seen = [], defaultdict(Counter)
    for case in cases:
        effects = by_case[case.number]
        seen[case.protocol].update(effects)
        truth = {Effect.SUCCEEDED} if case.in_ledger else {Effect.FAILED, Effect.NOT_SENT}
        # The sidecar stays for the outcome when the agent leaves, unless leaving calls the work off.
        is_heard_out = case.point in BY_CLIENT[2:] and not case.protocol.startswith(("mcp", "grpc"))
        is_decided = (not case.point or is_heard_out) and case.fate != "gateway"
        allowed = truth if is_decided else truth | {Effect.UNKNOWN}
        is_missing = not effects and (case.in_ledger or is_decided)
        if is_missing or effects.count(Effect.SUCCEEDED) > 1 or not allowed.issuperset(effects):
            wrong.append(f"{case}: {[*map(str, effects)]}")
    assert not wrong, "\n".join([f"seed {SEED}, {run.folder}", *wrong])
    assert all(counts.keys() == set(Effect) for counts in seen.values()), seen
    assert "Traceback" not in run.stderr
    print(len(cases), sum(seen.values(), Counter()))
