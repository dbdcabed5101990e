"""What a run did, in order: its calls of services and of its model."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from shepdog_sidecar.actions.action import Action, Actions
from shepdog_sidecar.actions.paths import is_id, route_path
from shepdog_sidecar.policy.masking import MASK
from shepdog_sidecar.policy.names import LOCALHOST, is_loopback
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.policy.sealed import NOT_RECORDED
from shepdog_sidecar.record.events import (
    AgentExit,
    Denied,
    Event,
    Exchange,
    Http,
    ModelCall,
    Opaque,
    Say,
    Start,
    read_events,
)
from shepdog_sidecar.scenario.incidental import is_incidental

_PLAIN = re.compile(r"[A-Za-z0-9_.~:=$-]*")


@dataclass(frozen=True)
class Operation:
    """What a call asks for, whichever ids and arguments it has."""

    # With its port, unless that is the usual one.
    address: str
    # As in `mcp:refund`. Plain HTTP has the next two in its place.
    name: str = ""
    method: str = ""
    path: str = ""
    is_model: bool = False

    @classmethod
    def of(cls, action: Action) -> "Operation":
        event = action.event
        address = address_of(event.host, event.port)
        if action.operation:
            return cls(address, re.sub(r"[\s*\[\]]", "?", action.operation))
        segments, ids = [], 0
        for each in route_path(action.address[2]).split("/"):
            is_a_name = _PLAIN.fullmatch(each) and not is_id(each) and not each.startswith(":")
            ids += not is_a_name
            segments.append(each if is_a_name else f"{{id{ids if ids > 1 else ''}}}")
        if MASK in action.address[2]:
            # A secret, such as a webhook's, may be several segments.
            segments = ["*" if each.startswith("{") else each for each in segments]
        return cls(address, "", event.method, "/".join(segments) or "/", isinstance(event, ModelCall))

    @property
    def route(self) -> str:
        return f"{self.address} {self.name}" if self.name else f"{self.method} {self.address}{self.path}"

    @property
    def host(self) -> str:
        return re.sub(r":\d+\Z", "", self.address)

    def covers(self, other: "Operation") -> bool:
        """Whether its route fits the other's calls too, as `/orders/{id}` does `/orders/search`."""
        ours, theirs = self.path.split("/"), other.path.split("/")
        is_alike = len(ours) == len(theirs) and all(
            a == b or a[:1] == "{" for a, b in zip(ours, theirs, strict=True)
        )
        return is_alike and (self.address, self.name, self.method) == (
            other.address,
            other.name,
            other.method,
        )


def address_of(host: str, port: int) -> str:
    if is_loopback(host):
        return f"{LOCALHOST}:{port}"
    host = f"[{host}]" if ":" in host else host
    return host if port in (80, 443) else f"{host}:{port}"


@dataclass(frozen=True)
class Step:
    action: Action
    operation: Operation
    # Of a conversation, from 1.
    turn: int

    @property
    def seq(self) -> int:
        return self.action.event.seq or 0


@dataclass
class Course:
    start: Start = field(default_factory=Start)
    exit: AgentExit = field(default_factory=AgentExit)
    # Without handshakes, telemetry and logins.
    steps: list[Step] = field(default_factory=list)
    # The routes of the writes that were left out of those, but for a model provider's.
    aside: dict[str, None] = field(default_factory=dict)
    # Connections whose traffic was not read.
    unread: list[Opaque] = field(default_factory=list)
    # Requests that a recording could not answer.
    unanswered: list[Exchange | Denied] = field(default_factory=list)

    @property
    def calls(self) -> list[Step]:
        return [each for each in self.steps if not each.operation.is_model]

    @property
    def model_calls(self) -> list[ModelCall]:
        return [each.action.event for each in self.steps if isinstance(each.action.event, ModelCall)]


def read_course(folder: Path) -> Course:
    course, actions, turn = Course(), Actions(folder), 0

    def note(action: Action) -> None:
        event = action.event
        is_aside = isinstance(event, Http) and is_incidental(event.method, *action.address, action.writes)
        if is_aside and action.writes and not is_model_provider(event.host):
            course.aside[Operation.of(action).route] = None
        if not (isinstance(event, Denied) or action.handshake or is_aside):
            course.steps.append(Step(action, Operation.of(action), turn))

    def visit(event: Event) -> None:
        nonlocal turn
        if isinstance(event, Start):
            course.start = event
        elif isinstance(event, AgentExit):
            course.exit = event
        elif isinstance(event, Say):
            turn = event.turn
        elif isinstance(event, Opaque) and (event.request_bytes or event.response_bytes):
            course.unread += [] if event.host in course.start.companions else [event]
        elif (isinstance(event, Exchange) and event.error == NOT_RECORDED) or (
            isinstance(event, Denied) and event.reason == NOT_RECORDED
        ):
            course.unanswered.append(event)
        for action in actions.see(event):
            note(action)

    read_events(folder, visit)
    for action in actions.rest():
        note(action)
    return course
