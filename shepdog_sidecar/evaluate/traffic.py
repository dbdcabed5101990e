"""What any run's chain says, whatever its scenario: totals, gaps, refusals and how the agent ended."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from shepdog_sidecar.evaluate.lines import address, cite, number, shown, text, whole
from shepdog_sidecar.evaluate.table import Finding
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.verify import Verification

MAX_EVENTS = 10_000
_MAX_HINTS = 10

_STOPS = {
    "timeout": "the agent timed out",
    "interrupted": "the run was interrupted",
    "max_requests": "the agent was stopped at --max-requests",
    "max_tokens": "the agent was stopped at --max-tokens",
    "output_limit": "the agent was stopped for printing too much",
    "lost": "the agent vanished: it was killed, or ran out of memory",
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
class Event:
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
    model: str = ""
    # The first exchanges; `requests` counts them all.
    events: list[Event] = field(default_factory=list)
    started: float | None = None
    ended: float | None = None


class Traffic:
    def __init__(self) -> None:
        self.start: Line = {}
        self.last: Line = {}
        self.totals = Totals()
        self._exit: Line | None = None
        self._gaps: dict[str, Line] = {}
        self._denied: dict[str, Line] = {}
        self._rejected: dict[str, Line] = {}
        self._readers: dict[str, Callable[[Line], None]] = {
            "http": self._exchange,
            "model": self._model,
            "start": self._start,
            "agent_exit": self._agent_exit,
            "gap": self._gap,
            "denied": self._denial,
            "tls_rejected": self._rejection,
        }

    def see(self, kind: str, line: Line) -> None:
        self.last = line
        if read := self._readers.get(kind):
            read(line)

    def _start(self, line: Line) -> None:
        self.start = self.start or line
        self.totals.started = number(self.start, "ts")

    def _agent_exit(self, line: Line) -> None:
        self._exit = line

    def _exchange(self, line: Line) -> None:
        totals = self.totals
        totals.requests += 1
        totals.hosts.add(text(line, "host"))
        latency = number(line, "latency_ms")
        totals.latency_ms += latency or 0
        if totals.requests <= MAX_EVENTS:
            scheme = text(line, "scheme") or "https"
            url = f"{scheme}://{address(line, (0, 80 if scheme == 'http' else 443))}{text(line, 'path')}"
            seq, ts, status = whole(line, "seq"), number(line, "ts"), whole(line, "status")
            totals.events.append(Event(seq, ts, text(line, "method"), url, status, latency))

    def _model(self, line: Line) -> None:
        self._exchange(line)
        self.totals.input_tokens += whole(line, "input_tokens") or 0
        self.totals.output_tokens += whole(line, "output_tokens") or 0
        if line.get("dialect") not in _NOT_THE_AGENTS_MODEL:
            self.totals.model = text(line, "model") or self.totals.model

    def _gap(self, line: Line) -> None:
        if len(self._gaps) < _MAX_HINTS:
            reason = text(line, "reason")
            self._gaps.setdefault(shown(text(line, "detail") or _GAPS.get(reason, reason), 500), line)

    def _denial(self, line: Line) -> None:
        if len(self._denied) < _MAX_HINTS:
            self._denied.setdefault(address(line), line)

    def _rejection(self, line: Line) -> None:
        if line.get("suspected") is not True or text(line, "host") not in self._rejected:
            self._rejected[text(line, "host")] = line

    def gap(self, verification: Verification) -> Finding | None:
        if self._gaps:
            evidence = tuple(cite(line, f"gap: {cause}") for cause, line in self._gaps.items())
            return Finding(f"the record has a gap: {next(iter(self._gaps)).rstrip('.')}", evidence)
        if not verification.sealed:
            end = (cite(self.last, "the last whole line"),) if self.last else ()
            return Finding("the record has no seal, so its end may be missing", end)
        if not self.start:
            return Finding("the record does not say how the run started")
        return None if self._exit else Finding("the record does not say how the agent ended")

    def killed(self) -> Finding | None:
        line = self._exit or {}
        if stopped := line.get("stopped"):
            reason = _STOPS.get(str(stopped)) or f"the agent was stopped: {shown(str(stopped))}"
        elif killer := whole(line, "signal"):
            reason = f"the agent was killed by {_SIGNALS.get(killer, f'signal {killer}')}"
        elif whole(line, "code") is None:
            reason = "the agent ended with no exit code"
        else:
            return None
        return Finding(reason, (cite(line, reason),))

    def bad_exit(self) -> Finding | None:
        if self._exit and (code := whole(self._exit, "code")):
            return Finding(f"the agent exited with code {code}", (cite(self._exit, f"exit code {code}"),))
        return None

    def hints(self) -> tuple[str, ...]:
        # A client that only connects ahead of need looks like a refusal, until it sends a request.
        rejected = [
            shown(host)
            for host, line in self._rejected.items()
            if line.get("suspected") is not True or host not in self.totals.hosts
        ]
        return (
            *(
                f"The agent refused our certificate for {host}. Make it trust SSL_CERT_FILE, "
                f"or let that host through unread with --passthrough {host}"
                for host in rejected[:_MAX_HINTS]
            ),
            *(
                shown(f"{host} was denied. {text(line, 'remedy') or 'See --allow.'}", 600)
                for host, line in self._denied.items()
            ),
            *(f"The record has a gap: {cause.rstrip('.')}." for cause in self._gaps),
        )
