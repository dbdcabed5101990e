"""What any run's chain says, whatever its scenario: totals, gaps, refusals and how the agent ended."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from shepdog_sidecar.evaluate.evidence import cite
from shepdog_sidecar.evaluate.table import Finding
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.policy.sealed import NOT_RECORDED
from shepdog_sidecar.record.events import (
    Addressed,
    AgentExit,
    Denied,
    Event,
    Exchange,
    Gap,
    ModelCall,
    Opaque,
    Outcome,
    Start,
    TlsRejected,
)
from shepdog_sidecar.record.verify import Verification
from shepdog_sidecar.text import shown

MAX_EVENTS = 10_000
_MAX_HINTS = 10

_STOPS = {
    "timeout": "the agent timed out",
    "interrupted": "the run was interrupted",
    "max_requests": "the agent was stopped at --max-requests",
    "max_tokens": "the agent was stopped at --max-tokens",
    "output_limit": "the agent was stopped for printing too much",
    "lost": "the agent vanished: it was killed, or ran out of memory",
    "record_failed": "the agent was stopped, since the record could not be written",
    "not_started": "the agent never started",
}
_GAPS = {
    "write_failed": "some lines could not be written",
    "decoded_cap": "a model's response was too large to read",
    "cassette_mismatch": "a request did not match the cassette",
}
_NOT_THE_AGENTS_MODEL = ("embeddings", "token-count")
_SIGNALS = {each.value: each.name for each in signal.Signals}


@dataclass(frozen=True)
class LogEntry:
    seq: int | None
    ts: float | None
    method: str
    url: str
    status_code: int | None
    latency_ms: float | None


@dataclass
class Totals:
    requests: int = 0
    hosts: set[str] = field(default_factory=set)
    latency_ms: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    thinking_tokens: int = 0
    model: str = ""
    # The first exchanges; `requests` counts them all.
    events: list[LogEntry] = field(default_factory=list)
    started: float | None = None
    ended: float | None = None


def _unanswered(event: Addressed) -> Finding:
    request = f"{event.method} {event.address()}{event.path} {getattr(event, 'operation', '')}".strip()
    return Finding("the recording could not answer a request", (cite(event, shown(request, 400)),))


class Traffic:
    def __init__(self) -> None:
        self.start: Start | None = None
        self.exit: AgentExit | None = None
        self.last: Event | None = None
        self.totals = Totals()
        self.unanswered: Finding | None = None
        self.notices: dict[str, None] = {}
        self._gaps: dict[str, Gap] = {}
        self._denied: dict[str, Denied] = {}
        self._rejected: dict[str, TlsRejected] = {}

    def see(self, event: Event) -> None:
        self.last = event
        self.totals.ended = event.ts
        if isinstance(event, Exchange | Opaque) and event.notice and len(self.notices) < _MAX_HINTS:
            self.notices[shown(event.notice, 500)] = None
        if NOT_RECORDED in (getattr(event, "error", ""), getattr(event, "reason", "")) and isinstance(
            event, Addressed
        ):
            self.unanswered = self.unanswered or _unanswered(event)
        match event:
            case Outcome():
                pass
            case Exchange():
                self._exchange(event)
            case Start() if not self.start:
                self.start, self.totals.started = event, event.ts
            case AgentExit():
                self.exit = event
            case Gap() if len(self._gaps) < _MAX_HINTS:
                self._gaps.setdefault(
                    shown(event.detail or _GAPS.get(event.reason, event.reason), 500), event
                )
            case Denied() if len(self._denied) < _MAX_HINTS:
                self._denied.setdefault(event.address(), event)
            case TlsRejected() if not event.suspected or event.host not in self._rejected:
                self._rejected[event.host] = event

    def _exchange(self, event: Exchange) -> None:
        totals = self.totals
        totals.requests += 1
        totals.hosts.add(event.host)
        totals.latency_ms += event.latency_ms or 0
        if totals.requests <= MAX_EVENTS:
            url = f"{event.scheme}://{event.address((0, 80 if event.scheme == 'http' else 443))}{event.path}"
            totals.events.append(
                LogEntry(event.seq, event.ts, event.method, url, event.status, event.latency_ms)
            )
        if isinstance(event, ModelCall):
            totals.input_tokens += event.input_tokens
            totals.output_tokens += event.output_tokens
            totals.cached_tokens += event.cached_tokens
            totals.thinking_tokens += event.thinking_tokens
            if event.dialect not in _NOT_THE_AGENTS_MODEL:
                totals.model = event.model or totals.model

    def gap(self, verification: Verification) -> Finding | None:
        if self._gaps:
            evidence = tuple(cite(event, f"gap: {cause}") for cause, event in self._gaps.items())
            return Finding(f"the record has a gap: {next(iter(self._gaps)).rstrip('.')}", evidence)
        if not verification.sealed:
            end = (cite(self.last, "the last whole line"),) if self.last else ()
            return Finding("the record has no seal, so its end may be missing", end)
        if not self.start:
            return Finding("the record does not say how the run started")
        return None if self.exit else Finding("the record does not say how the agent ended")

    def killed(self) -> Finding | None:
        end = self.exit or AgentExit()
        if end.stopped:
            reason = _STOPS.get(end.stopped) or f"the agent was stopped: {shown(end.stopped)}"
        elif end.signal:
            reason = f"the agent was killed by {_SIGNALS.get(end.signal, f'signal {end.signal}')}"
        elif end.code is None:
            reason = "the agent ended with no exit code"
        else:
            return None
        return Finding(reason, (cite(end, reason),))

    def bad_exit(self) -> Finding | None:
        if self.exit and (code := self.exit.code):
            return Finding(f"the agent exited with code {code}", (cite(self.exit, f"exit code {code}"),))
        return None

    def hints(self, matters: Callable[[Denied], bool] | None) -> tuple[str, ...]:
        """With `matters`, a denied host is named only if that holds of it, or if it kept the model away."""
        lacks_model = not (self.totals.model or self.totals.input_tokens)
        # A client that only connects ahead of need looks like a refusal, until it sends a request.
        known = self.totals.hosts | {event.host for event in self._denied.values()}
        rejected = [
            shown(host) for host, event in self._rejected.items() if not event.suspected or host not in known
        ]
        return (
            *(
                f"The agent refused our certificate for {host}. Make it trust SSL_CERT_FILE, "
                f"or let that host through unread with --passthrough {host}"
                for host in rejected[:_MAX_HINTS]
            ),
            *(
                shown(f"{host} was denied. {event.remedy or 'See --allow.'}", 600)
                for host, event in self._denied.items()
                if matters is None or matters(event) or (lacks_model and is_model_provider(event.host))
            ),
            *(f"The record has a gap: {cause.rstrip('.')}." for cause in self._gaps),
        )
