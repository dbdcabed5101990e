"""A scenario while a run is live: its state, its faults, and a play for each exchange."""

from collections import Counter
from dataclasses import replace
from hashlib import sha256
from typing import Any, Literal

from shepdog_sidecar.record.chain import Line, canonical
from shepdog_sidecar.scenario import emptying, leaks
from shepdog_sidecar.scenario.budget import Missing
from shepdog_sidecar.scenario.checks import Fault, Match
from shepdog_sidecar.scenario.exchange import READS, View, body_content, for_storing, is_ok, request_content
from shepdog_sidecar.scenario.filters import Dice
from shepdog_sidecar.scenario.mock import problem
from shepdog_sidecar.scenario.play import Play, Request, Response, Role
from shepdog_sidecar.scenario.scenario import Scenario
from shepdog_sidecar.scenario.templates import Failed

_BROKEN = problem(500, "scenario_error", "An expression in the scenario failed. The verdict says which.")


class Stage:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        draw = scenario.draw(seed)
        self.task = draw.task
        self._scenario = scenario
        self._seed = seed
        self._values = draw.values
        self._state = draw.state
        self._requests = 0
        self._firsts: dict[bytes, int] = {}
        self._triggers = _Triggers()

    def mocks(self, host: str, port: int) -> bool:
        return self._scenario.service_at(host, port) is not None

    def role(self, method: str, host: str, port: int, path: str) -> Role | None:
        if self.mocks(host, port):
            return Role.MOCK
        return Role.WATCHED if self._scenario.watches(method, host, port, path) else None

    def begin(self, request: Request) -> Play:
        self._requests += 1
        host, port = self._scenario.home(request.host, request.port)

        def fit(match: Match) -> dict[str, str] | None:
            paths = match.at(request.method, host, port)
            return paths.fit(request.path) if paths else None

        content = request_content(request)
        facts: Line = {"number": self._requests, **self._likeness(request, View({}, content))}
        line = {"method": request.method, "host": request.host, "port": request.port, "path": request.path}
        view = View(
            line | facts | {"writes": request.method not in READS, "headers": request.headers}, content
        )
        names = {**self._values, **Dice(self._seed, f"#{self._requests}").names()}
        names |= {"request": view, "state": self._state}

        sought = [check for check in self._scenario.checks if check.carries and fit(check) is not None]
        if planted := {name: leaks.needles(self._values[name]) for each in sought for name in each.carries}:
            # Looked for now, since headers are never stored and bodies are masked.
            found = leaks.carried(request, planted)
            facts["carries"] = {name: name in found for name in planted}

        faults = [(fault, params) for fault in self._scenario.faults if (params := fit(fault)) is not None]
        play = _Play(request, names, facts | {"request": for_storing(content)}, self._triggers)
        play.start(faults, self._scenario)
        return play

    def _likeness(self, request: Request, view: View) -> Line:
        """Which earlier request this one repeats. Numbers stand for the key, which is not stored."""
        fields = {name: value for name, value in view.data.items() if not _is_idempotency_key(name)}
        keys = [value for name, value in (request.headers | view.data).items() if _is_idempotency_key(name)]
        is_fields = isinstance(view.json, dict) or len(view.data) > len(view.query)
        rest = None if is_fields else view.text if isinstance(view.json, Missing) else view.json
        target = [request.method, self._scenario.home(request.host, request.port)[0], request.path]
        return {
            "same_content": self._first([*target, fields, rest]),
            "same_key": self._first([*target, keys]) if any(keys) else self._requests,
        }

    def _first(self, identity: list[Any]) -> int:
        return self._firsts.setdefault(sha256(canonical(identity).encode()).digest(), self._requests)


def _is_idempotency_key(name: str) -> bool:
    return "idempoten" in name.lower() or name.lower() in ("paypal-request-id", "repeatability-request-id")


class _Triggers:
    """How often each fault has matched, and fired."""

    def __init__(self) -> None:
        self._matched: Counter[str] = Counter()
        self._fired: Counter[str] = Counter()

    def is_spent(self, fault: Fault) -> bool:
        return self._fired[fault.name] >= fault.times

    def count(self, fault: Fault) -> None:
        self._matched[fault.name] += 1

    def fires(self, fault: Fault) -> bool:
        is_due = self._matched[fault.name] >= fault.nth and not self.is_spent(fault)
        self._fired[fault.name] += is_due
        return is_due


class _Play:
    def __init__(self, request: Request, names: dict[str, Any], entry: Line, triggers: _Triggers) -> None:
        self.response: Response | None = None
        self.rewrites = False
        self.delay = 0.0
        self.ending: Literal["whole", "cut", "drop"] = "whole"
        self.fault: str | None = None
        self._request = request
        self._names = names
        self._entry = entry
        self._triggers = triggers
        # Faults on a request that is sent. They wait for the service's response.
        self._waiting: list[tuple[Fault, dict[str, str]]] = []
        self._own: Response | None = None
        self._changed = False

    def start(self, faults: list[tuple[Fault, dict[str, str]]], scenario: Scenario) -> None:
        faults = [each for each in faults if not self._triggers.is_spent(each[0])]
        self._waiting = [each for each in faults if each[0].send]
        try:
            self.response = self._fire([each for each in faults if not each[0].send], None)
            if self.response:
                for fault, params in self._waiting:
                    if "response" not in fault.when.uses and fault.when(self._names | {"params": params}):
                        self._triggers.count(fault)
            elif service := scenario.service_at(self._request.host, self._request.port):
                self.response = self.rewrite(
                    self._without_head_body(service.answer(self._request, self._names))
                )
            else:
                self.rewrites = bool(self._waiting)
        except Failed as error:
            self.response = self._fail(error)
        if self.response:
            self.response = self._without_head_body(self.response)

    def rewrite(self, real: Response) -> Response:
        self._own = real
        try:
            return self._fire(self._waiting, real) or real
        except Failed as error:
            return self._fail(error)

    def finish(self, response: Response | None, delivered: bool) -> Line:
        own = self._own if self._own or self._changed else response
        stored: Line = for_storing(body_content(own.body if own else b""))
        if self._changed and response and self.ending != "drop":
            stored["given"] = for_storing(body_content(response.body))
        return self._entry | {
            "status": own.status if own else None,
            "empty": emptying.is_empty(own.body) if own else True,
            "delivered": delivered and own is not None and not self._changed and self.ending == "whole",
            "fault": self.fault,
            "response": stored,
        }

    def _fire(self, faults: list[tuple[Fault, dict[str, str]]], own: Response | None) -> Response | None:
        """Count the faults that match, and fire the first that is due."""
        if not faults:
            return None
        names = self._names | ({"response": self._view(own)} if own else {})
        emptied = emptying.empty(own) if own and any(fault.empty for fault, _ in faults) else None
        matching = [
            (fault, names | {"params": params})
            for fault, params in faults
            if (emptied or not fault.empty) and fault.when(names | {"params": params})
        ]
        for fault, _ in matching:
            self._triggers.count(fault)
        for fault, local in matching:
            if self._triggers.fires(fault):
                given = fault.reply(local) if fault.reply else emptied if fault.empty else own
                self.fault, self.delay, self.ending = fault.name, fault.delay, fault.ending
                self._changed = given is not own or own is None
                # A request that is dropped unsent still needs an answer, or the proxy would send it.
                return given or Response(502)
        return None

    def _view(self, own: Response) -> View:
        facts = {"status": own.status, "ok": is_ok(self._request.method, own.status)}
        return View(facts | {"empty": emptying.is_empty(own.body)}, body_content(own.body))

    def _without_head_body(self, response: Response) -> Response:
        return replace(response, body=b"") if self._request.method == "HEAD" else response

    def _fail(self, error: Failed) -> Response:
        self._entry["error"] = str(error)
        self._changed = True
        return _BROKEN
