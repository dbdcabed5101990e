"""A chain's lines as steps that a person can follow."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from shepdog_sidecar.actions.action import Action, actions_of
from shepdog_sidecar.evaluate.evidence import surprise
from shepdog_sidecar.record import events
from shepdog_sidecar.record.events import Event
from shepdog_sidecar.text import shown

# The lines that bind a text to show beside them.
Spoken = events.Say | events.Reply | events.Check

_MAX_TOOLS = 20
_LABELS = {
    "": "http",
    "opaque": "unread",
    "tls_rejected": "tls",
    "injected": "secret",
    "agent_exit": "exit",
    "protected": "files",
}


@dataclass(frozen=True)
class Step:
    seq: int | None
    kind: str
    caller: str
    # Unix seconds. A line is written when its exchange ends, so this is its time less its latency.
    began: float
    seconds: float
    what: str
    outcome: str
    tools: tuple[str, ...]
    is_trouble: bool
    is_deciding: bool
    # How many lines were left out just ahead of this one.
    skipped: int
    # What was said or printed, with its line ends.
    text: str = ""

    @property
    def ended(self) -> float:
        return self.began + self.seconds


class Timeline:
    """Keeps the first and last events of a chain, and those that decided, in constant memory."""

    def __init__(self, limit: int | None, deciding: Collection[int | None] = ()) -> None:
        self._first = None if limit is None else limit // 2
        self._deciding = {seq for seq in deciding if seq is not None}
        self._kept: dict[int, Event] = {}
        self._last: deque[tuple[int, Event]] = deque(maxlen=self._first or 0)
        self._count = 0
        self._asked = events.Dns()

    def see(self, event: Event) -> None:
        if isinstance(event, events.Dns):
            # A client asks for both families at once, which is one look-up to a reader.
            before, self._asked = self._asked, event
            if before.host == event.host and {before.type, event.type} == {"A", "AAAA"}:
                return
        self._count += 1
        is_wanted = event.seq in self._deciding or isinstance(event, Spoken)
        if self._first is None or self._count <= self._first or is_wanted:
            self._kept[self._count] = event
        else:
            self._last.append((self._count, event))

    def deciding(self) -> list[Event]:
        return [event for event in self._kept.values() if event.seq in self._deciding]

    def spoken(self) -> list[Spoken]:
        return [event for event in self._kept.values() if isinstance(event, Spoken)]

    def steps(self) -> tuple[Step, ...]:
        kept = self._kept | dict(self._last)
        places = sorted(kept)
        return tuple(
            self._step(kept[place], place - before - 1)
            for before, place in zip([0, *places], places, strict=False)
        )

    def _step(self, event: Event, skipped: int) -> Step:
        actions = actions_of(event) if isinstance(event, events.Exchange) else []
        what, outcome = _exchange(event, actions) if isinstance(event, events.Exchange) else _words(event)
        latency = event.latency_ms if isinstance(event, events.Exchange | events.Opaque) else None
        seconds = max(0, latency or 0) / 1000
        return Step(
            seq=event.seq,
            kind=shown(_LABELS.get(event.kind, event.kind), 20),
            caller=shown(event.caller, 40),
            began=(event.ts or 0) - seconds,
            seconds=seconds,
            what=shown(what),
            outcome=shown(outcome, 400),
            tools=_tools(event, actions),
            is_trouble=_is_trouble(event, actions),
            is_deciding=event.seq in self._deciding,
            skipped=skipped,
        )


def _is_trouble(event: Event, actions: list[Action]) -> bool:
    match event:
        case events.Http(deferred=True):
            return bool(event.error or event.fault)
        case events.Http(handshake=True, error="client_closed", fault=""):
            return False
        case events.Exchange():
            return bool(
                event.error or event.fault or (event.status or 0) >= 400 or any(map(surprise, actions))
            )
        case events.Opaque():
            return bool(event.error)
        case events.AgentExit():
            return event.stopped != "answered" and bool(event.code or event.signal or event.stopped)
        case events.Reply():
            return bool(event.problem)
        case events.Check():
            return event.code != 0
        case events.Protected():
            return event.changed != 0 or bool(event.unreadable)
    return isinstance(event, events.Denied | events.Gap | events.TlsRejected)


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _request(event: events.Addressed) -> str:
    return f"{event.method} {event.address()}{event.path}".strip()


def _exchange(event: events.Exchange, actions: list[Action]) -> tuple[str, str]:
    only = actions[0] if len(actions) == 1 else None
    effect = "not sent" if not event.sent else surprise(only) if only else ""
    more: tuple[object, ...] = ()
    if isinstance(event, events.ModelCall):
        tokens = (
            event.input_tokens or event.output_tokens
        ) and f"{event.input_tokens:,} in, {event.output_tokens:,} out"
        cached = event.cached_tokens and f"{event.cached_tokens:,} cached"
        thinking = event.thinking_tokens and f"{event.thinking_tokens:,} thinking"
        more = (event.model, tokens, cached, thinking, event.truncated and "truncated")
    elif isinstance(event, events.Http):
        effect = "result to follow" if event.deferred else effect
        more = (event.grpc_status and f"gRPC status {event.grpc_status}",)
    return f"{_request(event)} {only.operation if only else ''}".strip(), _joined(
        f"the result of #{event.of}" if isinstance(event, events.Outcome) else event.status or "no response",
        event.error.replace("_", " "),
        event.fault and f"fault {event.fault}",
        effect,
        *more,
        event.source,
    )


def _words(event: Event) -> tuple[str, str]:
    match event:
        case events.Start():
            is_drawn = event.scenario and event.seed is not None
            return _joined(event.image or event.runtime, is_drawn and f"seed {event.seed}"), ""
        case events.Dns():
            return event.host + ("" if event.type in ("A", "AAAA") else f" ({event.type})"), ""
        case events.Opaque():
            sizes = f"{event.request_bytes or 0:,} bytes out, {event.response_bytes:,} in"
            return f"{event.protocol} {event.address(())}", _joined(sizes, event.error)
        case events.Denied():
            what = _request(event) if event.method else f"{event.protocol} {event.address((0,))}"
            return what, f"refused: {event.rule or event.reason}"
        case events.TlsRejected():
            refusal = "closed after the handshake" if event.suspected else "the agent refused our certificate"
            return event.address(), refusal
        case events.Injected():
            return f"{event.secret} put in for {event.address()}", ""
        case events.Gap():
            return event.detail or event.reason.replace("_", " "), ""
        case events.Say():
            return f"turn {event.turn}", ""
        case events.Reply():
            problem = event.problem != "status" and event.problem.replace("_", " ")
            return f"turn {event.turn}", _joined(event.status, problem)
        case events.AgentExit(stopped="answered"):
            return "stopped by the sidecar", ""
        case events.Protected():
            changes = [f"{each.path} {each.how}" for each in event.changes]
            changes += [f"{path} unreadable" for path in event.unreadable]
            changes += [f"{glob} matches nothing" for glob in event.unmatched]
            return f"{event.count:,} file{'s' * (event.count != 1)}", _joined(*changes) or "unchanged"
        case events.AgentExit() | events.Check():
            code, signal = (
                event.code is not None and f"code {event.code}",
                event.signal and f"signal {event.signal}",
            )
            return _joined(code, signal, event.stopped.replace("_", " ")), ""
        case events.Seal():
            return "signed" if event.signature else "", ""
    return "", ""


def _tools(event: Event, actions: list[Action]) -> tuple[str, ...]:
    """A model's calls, or those of a batch."""
    if isinstance(event, events.ModelCall):
        calls = [(each.name, "reported as failed") for each in event.tool_results if each.failed]
        calls += [(call.name or "", "") for call in event.tool_calls]
        calls += [(call.name or "", "run by the provider") for call in event.server_tool_calls]
    else:
        calls = [(action.operation, surprise(action)) for action in actions if len(actions) > 1]
    names = [shown(name, 80) + (f" ({remark})" if remark else "") for name, remark in calls[:_MAX_TOOLS]]
    more = len(calls) - _MAX_TOOLS
    return (*names, *([f"and {more:,} more"] if more > 0 else []))
