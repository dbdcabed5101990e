"""The interceptor that makes a scenario's faults happen."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from shepdog_sidecar.actions import emptying
from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.actions.protocols.protocol import Trouble
from shepdog_sidecar.intercept.flow import Flow
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.quiet_faults import Withheld, first_page, undone
from shepdog_sidecar.intercept.subject import LiveScenario, Subject, holds
from shepdog_sidecar.intercept.watch import Watch, broken
from shepdog_sidecar.scenario.budget import SHARED_STEPS, budget
from shepdog_sidecar.scenario.checks import Fault
from shepdog_sidecar.scenario.exchange import Unseen
from shepdog_sidecar.scenario.templates import Failed

# Stripe's SDKs, and those that Stainless makes, take these as the last word on whether to try again.
_NO_RETRY = {"stripe-should-retry": "false", "x-should-retry": "false"}
_HEEDS_NO_RETRY = ("x-stripe-client-user-agent", "x-stainless-lang")
# Under several `--on`, each route's copy of a fault is numbered.
_ROUTE_NUMBER = re.compile(r"-[0-9]+\Z")


@dataclass(frozen=True)
class _Match:
    fault: Fault
    # Of the first call that it is for.
    index: int
    names: dict[str, Any]
    # What a fault that edits makes of the response.
    edited: Response | None = None
    withheld: Withheld | None = None


class Faults(Interceptor):
    def __init__(self, live: LiveScenario, watch: Watch) -> None:
        self._live = live
        self._watch = watch
        self._faults = live.scenario.faults
        self._times = {each: each.times(live.values) if each.times else math.inf for each in self._faults}
        self._matched: Counter[Fault] = Counter()
        self._fired: Counter[Fault] = Counter()
        # What each fault last fired on, by `same_content`.
        self._last: dict[Fault, int | None] = {}
        # Each with the `same_content` of the request that got only its first page.
        self._withheld: list[tuple[Withheld, int | None]] = []

    def claims(self, head: Head) -> bool:
        return bool(self._faults) and self._watch.claims(head)

    @budget(SHARED_STEPS)
    def request(self, flow: Flow) -> Response | None:
        if not (subject := flow.subject):
            return None
        for rest, first in self._withheld:
            if rest.is_asked_for(flow):
                # To a check, the second page makes up for the first, as a repeat of it would.
                subject.asked[0] = replace(subject.asked[0], same_content=first)
                flow.is_own_answer, flow.fields["source"] = True, "mock"
                return rest.answer(flow)
        try:
            answer = self._fire(flow, subject, self._matching(flow, subject, None), None)
            waiting = [
                (fault, holds(fault, subject.names(index), params))
                for fault, index, params in self._candidates(subject, send=True)
            ]
        except Failed as error:
            return broken(subject, error)
        if answer:
            # It would have matched these too, had it been sent.
            self._matched.update({fault for fault, is_met in waiting if is_met})
        else:
            flow.holds = any(is_met is not False for _, is_met in waiting)
            flow.holds_streams = any(is_met and not fault.edits for fault, is_met in waiting)
        return answer

    @budget(SHARED_STEPS)
    def response(self, flow: Flow, response: Response) -> Response:
        if not (flow.subject and flow.can_change):
            return response
        try:
            matching = self._matching(flow, flow.subject, response)
            return self._fire(flow, flow.subject, matching, response) or response
        except Failed as error:
            return broken(flow.subject, error)

    def _candidates(self, subject: Subject, send: bool) -> list[tuple[Fault, int, dict[str, str]]]:
        return [
            (fault, index, params)
            for fault in self._faults
            if fault.send == send
            for index, params in subject.fits(fault)
            if self._fired[fault] < self._times[fault] or self._outlasts(fault, subject, index)
            # An operation's own name says whether it gives results. A plain POST may well be a search.
            if not (
                fault.edits
                and (call := subject.calls[index]).name
                and (call.handshake or call.known_to_write)
            )
        ]

    def _outlasts(self, fault: Fault, subject: Subject, index: int) -> bool:
        is_the_same = self._last.get(fault) == subject.asked[index].same_content
        return fault.outlast and is_the_same and subject.is_sdk_retry

    def _matching(self, flow: Flow, subject: Subject, own: Response | None) -> list[_Match]:
        """Each fault once, with the first call that it is for."""
        found: dict[Fault, _Match] = {}
        for fault, index, params in self._candidates(subject, send=own is not None):
            if fault in found:
                continue
            edit = self._edit(flow, fault, index, own) if own and fault.edits else (None, None)
            if fault.edits and not edit[0]:
                continue
            names = subject.names(index, own)
            is_met = holds(fault, names, params)
            if is_met:
                found[fault] = _Match(fault, index, names | {"params": params}, *edit)
            elif is_met is None and not flow.request.is_whole:
                flow.note_gap("scenario_body", f"The fault {fault.name} needed a body that was too large.")
        return list(found.values())

    def _fire(
        self, flow: Flow, subject: Subject, matching: list[_Match], own: Response | None
    ) -> Response | None:
        """Count the faults that match, and fire the first that is due."""
        self._matched.update(
            each.fault for each in matching if not self._outlasts(each.fault, subject, each.index)
        )
        for match in matching:
            fault, index = match.fault, match.index
            if not self._outlasts(fault, subject, index):
                if self._matched[fault] < fault.nth:
                    continue
                self._fired[fault] += 1
            given = match.edited or own
            if fault.reply:
                given = _reply(flow, fault, match.names)
            elif fault.like is not None:
                given = undone(flow, fault, index)
            if match.withheld:
                self._withheld.append((match.withheld, subject.asked[index].same_content))
            self._live.has_faulted = True
            self._last[fault] = subject.asked[index].same_content
            if fault.ending == "drop":
                self._live.unanswered.add(subject.asked[index].same_key)
            subject.faulted_call = index
            flow.fields["fault"], flow.delay, flow.ending = fault.name, fault.delay, fault.ending
            # A request that is dropped unsent still needs an answer, or it would be passed on.
            return given or Response(502)
        return None

    def _edit(
        self, flow: Flow, fault: Fault, index: int, own: Response
    ) -> tuple[Response | None, Withheld | None]:
        call, protocol = flow.observer.calls[index], flow.observer.protocol
        if flow.observer.effect(call) is not Effect.SUCCEEDED:
            return None, None
        if fault.quiet:
            return first_page(flow, index, own) or (None, None)
        if fault.plant:
            return protocol.planted(own, fault.plant.text(self._live.values).strip()), None
        return None if emptying.is_empty(call.result) else protocol.emptied(own), None


def _reply(flow: Flow, fault: Fault, names: dict[str, Any]) -> Response:
    assert fault.reply
    try:
        written = fault.reply(names)
    except Unseen:
        raise Failed(f"{fault.node.place}: it reads a body that was too large") from None
    headers = {name: value for name, value in written.headers.items() if name != "content-type"}
    if fault.outlast and any(name in flow.head.headers for name in _HEEDS_NO_RETRY):
        headers |= _NO_RETRY
    native = flow.observer.protocol.answer(_trouble(fault, written)) if fault.native else None
    return replace(native or written, headers=(native or written).headers | headers)


def _trouble(fault: Fault, written: Response) -> Trouble:
    text = written.body.decode(errors="replace")
    fields = value if isinstance(value := parse_json(text), dict) else {"message": text}
    code = str(fields.get("error") or _ROUTE_NUMBER.sub("", fault.name))
    return Trouble(written.status, code, str(fields.get("message") or code), fields)
