"""A scenario while a run is live, and each of its exchanges as its expressions see it."""

import json
import re
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from shepdog_sidecar.actions import emptying
from shepdog_sidecar.actions.bodies import form_kind
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.messages import Response
from shepdog_sidecar.actions.protocols.protocol import Call
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.record.stored import Address, CallFacts, Content
from shepdog_sidecar.scenario.checks import Match
from shepdog_sidecar.scenario.exchange import Unseen, View, id_in, request_view, response_view
from shepdog_sidecar.scenario.filters import Dice
from shepdog_sidecar.scenario.scenario import Scenario

if TYPE_CHECKING:
    from shepdog_sidecar.intercept.flow import Flow

# How AWS's SDKs, those that Stainless makes, and gRPC's say that they are trying again by themselves.
_RETRY_MARKS = {
    "amz-sdk-request": re.compile(r"\battempt=(?!1\b)"),
    "x-stainless-retry-count": re.compile("[1-9]"),
    "grpc-previous-rpc-attempts": re.compile("[1-9]"),
}


class LiveScenario:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        draw = scenario.draw(seed)
        self.scenario, self.seed = scenario, seed
        self.task, self.values, self.state = draw.task, draw.values, draw.state
        self.requests = 0
        self.has_faulted = False
        # The idempotency keys whose last request a fault left with no answer.
        self.unanswered: set[int | None] = set()
        self._firsts: dict[bytes, int] = {}

    def first(self, number: int, *identity: object) -> int:
        """The first request that had this identity. Numbers stand for keys, which are not stored."""
        return self._firsts.setdefault(sha256(canonical(identity).encode()).digest(), number)


class Subject:
    """One exchange on a scenario's routes. Each of its calls is known by its index."""

    def __init__(self, live: LiveScenario, flow: "Flow", follows: "Subject | None", address: Address) -> None:
        """`address` is the one that routes know it by, which need not be where it went."""
        live.requests += 1
        self.number = live.requests
        self.live = live
        self.error = ""
        self.faulted_call = 0
        self._flow = flow
        protocol = flow.observer.protocol
        protocol.keeps_results = True
        self.calls = protocol.calls
        self.address = address
        self._home = live.scenario.home(self.address.host, self.address.port)
        self._dice = Dice(live.seed, f"#{self.number}").names()
        # By index: a result, and its `same_result`, which costs a pass over all of it.
        self._numbered: dict[int, tuple[object, int]] = {}
        self.asked = [self._asked(call) for call in self.calls]
        if follows:
            self.asked[0] = replace(follows.asked[0], arguments=self.asked[0].arguments)

    def _asked(self, call: Call) -> CallFacts:
        content, keys = self._flow.observer.protocol.identity(call)
        target = self._flow.head.method, self._home[0], self.address.path, call.name
        return CallFacts(
            same_content=self.live.first(self.number, "content", target, content),
            same_key=self.live.first(self.number, "key", target, keys) if any(keys) else self.number,
            idempotent=call.idempotent,
            arguments=_part(call, call.arguments, self._flow.request.is_whole),
        )

    def answered(self, index: int, is_whole: bool) -> CallFacts:
        observer, facts = self._flow.observer, self.asked[index]
        call = observer.calls[index]
        facts = replace(facts, result=_part(call, call.result, is_whole))
        if not is_whole:
            return facts
        if index not in self._numbered or self._numbered[index][0] is not call.result:
            self._numbered[index] = call.result, self._same_result(call, facts)
        return replace(facts, empty=emptying.is_empty(call.result), same_result=self._numbered[index][1])

    def _same_result(self, call: Call, facts: CallFacts) -> int:
        protocol, found = self._flow.observer.protocol, id_in(call.result)
        by_key = protocol.honours_keys and any(protocol.identity(call)[1])
        result = ["key", facts.same_key] if by_key else ["id", found] if found is not None else [call.result]
        return self.live.first(self.number, "result", self._home[0], result)

    @cached_property
    def is_sdk_retry(self) -> bool:
        headers = self._flow.head.headers
        if "x-stripe-client-user-agent" in headers:
            return self.asked[0].same_key in self.live.unanswered
        return any(mark.search(headers.get(name, "")) for name, mark in _RETRY_MARKS.items())

    @cached_property
    def content(self) -> Content:
        request = self._flow.request
        body = request.text if request.is_whole else ""
        return Content(
            body, not request.is_whole, query=request.head.query, form=form_kind(request.head.media_type)
        )

    def fits(self, match: Match) -> list[tuple[int, dict[str, str]]]:
        """The calls that fit its routes, each with its parameters."""
        paths = match.at(self._flow.head.method, *self._home)
        found = enumerate(paths.fit(self.address.path, call.name) for call in self.calls) if paths else ()
        return [(index, params) for index, params in found if params is not None]

    def names(self, index: int, own: Response | None = None) -> dict[str, Any]:
        """With no response yet, any look at it is `Unseen`."""
        head, call = self._flow.head, self.calls[index]
        facts = {"method": head.method, "host": head.host, "port": head.port, "path": head.path}
        facts |= {"operation": call.name, "writes": call.writes, "handshake": call.handshake}
        facts |= {"number": self.number, "headers": head.headers, "sdk_retry": self.is_sdk_retry}
        names = {**self.live.values, **self._dice, "state": self.live.state, "response": View({}, Content())}
        names["request"] = request_view(facts, self.asked[index], self.content)
        if own:
            answered, content = self.answered(index, True), Content(own.body.decode(errors="replace"))
            effect = self._flow.observer.effect(call)
            names["response"] = response_view(own.status, effect, answered, content)
            names["response"] = response_view(
                own.status, self._effect(index, names) or effect, answered, content
            )
        return names

    def overrule_writes(self) -> None:
        for overrule in reversed(self.live.scenario.overrules):
            for index, params in self.fits(overrule) if overrule.writes is not None else ():
                if holds(overrule, self.names(index), params):
                    self.calls[index].known_to_write = overrule.writes

    def _effect(self, index: int, names: dict[str, Any]) -> Effect | None:
        for overrule in self.live.scenario.overrules:
            params = dict(self.fits(overrule)).get(index)
            if overrule.effect and params is not None and holds(overrule, names, params):
                return overrule.effect
        return None


def holds(match: Match, names: dict[str, Any], params: dict[str, str]) -> bool | None:
    """None if its `when` needs something that is not known."""
    try:
        return bool(match.when(names | {"params": params}))
    except Unseen:
        return None


def _part(call: Call, value: object, is_whole: bool) -> Content | None:
    if not call.name:
        return None
    return Content(json.dumps(value, ensure_ascii=False) if is_whole else "", not is_whole)
