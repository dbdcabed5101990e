"""A chain's lines as typed events. No other package reads a line by key. See `docs/record.md`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.typed import typed
from shepdog_sidecar.record.verify import Verification, verify

_DEFAULT_PORTS = (80, 443, 0)

# Why a turn has no message.
Silence = Literal["not_listening", "broken", "too_large", "status", "error", "no_message"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str | None = None
    args_sha256: str | None = None
    # Only of an MCP call, and None where its exchange does not hold the outcome.
    failed: bool | None = None


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What the agent told its model of the call at `index` on the line `of`."""

    of: int | None = None
    index: int = 0
    name: str = ""
    failed: bool = False
    # It at least speaks of trouble.
    troubled: bool = False
    # It leaves open whether all of the work was done.
    unclear: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    """One of several things that a request asked for."""

    operation: str = ""
    writes: bool | None = None
    effect: str = ""
    handshake: bool = False
    partial: bool = False
    presumed: bool = False


@dataclass(frozen=True, slots=True)
class Event:
    """A line of a kind that this release does not know is only this."""

    seq: int | None = None
    ts: float | None = None
    kind: str = ""
    caller: str = ""


@dataclass(frozen=True, slots=True)
class Start(Event):
    version: str = ""
    runtime: str = ""
    run_id: str = ""
    image: str = ""
    scenario: str = ""
    seed: int | None = None
    on: tuple[str, ...] = ()
    require_completion: bool = False
    answer_from: str = "auto"
    reader: str = ""
    companions: tuple[str, ...] = ()
    # Only under --ask.
    turns: int = 0
    ask_port: int = 0
    # Only under --check and --protect.
    check_sha256: str = ""
    protect: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Dns(Event):
    host: str = ""
    type: str = ""


@dataclass(frozen=True, slots=True)
class Addressed(Event):
    host: str = ""
    port: int = 0
    method: str = ""
    path: str = ""
    # Of a path that was too long for `path`.
    whole_path: str = ""

    def address(self, default_ports: tuple[int, ...] = _DEFAULT_PORTS) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in default_ports else f"{host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Exchange(Addressed):
    scheme: str = "https"
    status: int | None = None
    request_bytes: int = 0
    response_bytes: int = 0
    latency_ms: float | None = None
    error: str = ""
    sent: bool = True
    source: str = ""
    fault: str = ""
    # A sentence of ours about it, to stand beside any verdict.
    notice: str = ""
    # Where `exchanges.jsonl` holds it.
    exchange: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Http(Exchange):
    operation: str = ""
    # These two are missing from the lines of release 0.1.
    writes: bool | None = None
    effect: str = ""
    handshake: bool = False
    partial: bool = False
    presumed: bool = False
    batch: tuple[Operation, ...] = ()
    deferred: bool = False
    grpc_status: int | None = None
    mcp_methods: tuple[str, ...] | None = None
    mcp_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome(Http):
    """A deferred exchange again, now that its result has come."""

    of: int | None = None


@dataclass(frozen=True, slots=True)
class ModelCall(Exchange):
    dialect: str = ""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    thinking_tokens: int = 0
    tool_calls: tuple[ToolCall, ...] = ()
    server_tool_calls: tuple[ToolCall, ...] = ()
    tool_results: tuple[ToolResult, ...] = ()
    # Where `exchanges.jsonl` holds the arguments and results of the tools that the scenario names.
    tool_details: dict[str, Any] | None = None
    truncated: bool = False
    unparsed: bool = False


@dataclass(frozen=True, slots=True)
class Opaque(Addressed):
    protocol: str = ""
    request_bytes: int | None = None
    response_bytes: int = 0
    latency_ms: float | None = None
    error: str = ""
    model_responses: int = 0
    notice: str = ""


@dataclass(frozen=True, slots=True)
class Denied(Addressed):
    protocol: str = ""
    reason: str = ""
    rule: str = ""
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class TlsRejected(Addressed):
    suspected: bool = False


@dataclass(frozen=True, slots=True)
class Injected(Addressed):
    secret: str = ""


@dataclass(frozen=True, slots=True)
class Gap(Event):
    reason: str = ""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Say(Event):
    turn: int = 0
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Reply(Event):
    turn: int = 0
    status: int | None = None
    problem: str = ""
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AgentExit(Event):
    code: int | None = None
    signal: int | None = None
    stopped: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    path: str = ""
    how: str = ""


@dataclass(frozen=True, slots=True)
class Protected(Event):
    count: int = 0
    # None where they could not be protected, so that the agent was not started.
    changed: int | None = None
    changes: tuple[Change, ...] = ()
    unreadable: tuple[str, ...] = ()
    unmatched: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Check(Event):
    code: int | None = None
    signal: int | None = None
    stopped: str = ""
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Seal(Event):
    signature: str = ""
    files: dict[str, str] = field(default_factory=dict)


_KINDS: dict[str, type[Event]] = {
    "start": Start,
    "dns": Dns,
    "http": Http,
    "outcome": Outcome,
    "model": ModelCall,
    "opaque": Opaque,
    "denied": Denied,
    "tls_rejected": TlsRejected,
    "injected": Injected,
    "gap": Gap,
    "say": Say,
    "reply": Reply,
    "agent_exit": AgentExit,
    "protected": Protected,
    "check": Check,
    "seal": Seal,
    # A chain from prax-secrets-proxy has no kinds, and each of its lines is a model's response.
    "": ModelCall,
}


def parse(line: Line) -> Event:
    kind = line.get("kind", "")
    return typed(_KINDS.get(kind, Event) if isinstance(kind, str) else Event, line)


def read_events(path: Path, visit: Callable[[Event], None]) -> Verification:
    """Verify a run's folder or a chain, and hand over each good line as it is verified."""
    return verify(path, lambda line: visit(parse(line)))
