"""A chain's lines as steps that a person can follow."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from shepdog_sidecar.evaluate.lines import address, number, shown, text, whole
from shepdog_sidecar.record.chain import Line

_MAX_TOOLS = 20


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

    @property
    def ended(self) -> float:
        return self.began + self.seconds


class Timeline:
    """Keeps the first and last lines of a chain, and those that decided, in constant memory."""

    def __init__(self, limit: int | None, deciding: Collection[int | None] = ()) -> None:
        self._first = None if limit is None else limit // 2
        self._deciding = {seq for seq in deciding if seq is not None}
        self._kept: dict[int, Line] = {}
        self._last: deque[tuple[int, Line]] = deque(maxlen=self._first or 0)
        self._count = 0
        self._asked = ("", "")

    def see(self, line: Line) -> None:
        decides = whole(line, "seq") in self._deciding
        if line.get("kind") == "dns":
            # A client asks for both families at once, which is one look-up to a reader.
            before, self._asked = self._asked, (text(line, "host"), text(line, "type"))
            if before[0] == self._asked[0] and {before[1], self._asked[1]} == {"A", "AAAA"}:
                return
        self._count += 1
        if self._first is None or self._count <= self._first or decides:
            self._kept[self._count] = line
        else:
            self._last.append((self._count, line))

    def deciding_lines(self) -> list[Line]:
        return [line for line in self._kept.values() if whole(line, "seq") in self._deciding]

    def steps(self) -> tuple[Step, ...]:
        lines = self._kept | dict(self._last)
        places = sorted(lines)
        return tuple(
            self._step(lines[place], place - before - 1)
            for before, place in zip([0, *places], places, strict=False)
        )

    def _step(self, line: Line, skipped: int) -> Step:
        # A chain from prax-secrets-proxy has exchanges with no kind.
        kind = text(line, "kind") or "http"
        what, outcome = _WORDS.get(kind, _other)(line)
        seconds = max(0, number(line, "latency_ms") or 0) / 1000
        seq = whole(line, "seq")
        is_trouble = (
            kind in ("denied", "gap", "tls_rejected")
            or (whole(line, "status") or 0) >= 400
            or any(line.get(key) for key in ("error", "fault", "code", "signal", "stopped"))
        )
        return Step(
            seq=seq,
            kind=shown(_LABELS.get(kind, kind), 20),
            caller=shown(text(line, "caller"), 40),
            began=(number(line, "ts") or 0) - seconds,
            seconds=seconds,
            what=shown(what),
            outcome=shown(outcome, 400),
            tools=_tools(line),
            is_trouble=is_trouble,
            is_deciding=seq in self._deciding,
            skipped=skipped,
        )


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _request(line: Line) -> str:
    return f"{text(line, 'method')} {address(line)}{text(line, 'path')}".strip()


def _exchange(line: Line) -> tuple[str, str]:
    tokens = whole(line, "input_tokens"), whole(line, "output_tokens")
    return _request(line), _joined(
        whole(line, "status") or "no response",
        whole(line, "grpc_status") and f"gRPC status {line['grpc_status']}",
        text(line, "error").replace("_", " "),
        text(line, "fault") and f"fault {line['fault']}",
        line.get("sent") is False and "not sent",
        text(line, "model"),
        any(tokens) and f"{tokens[0] or 0:,} in, {tokens[1] or 0:,} out",
        line.get("truncated") and "truncated",
        text(line, "source"),
    )


def _start(line: Line) -> tuple[str, str]:
    seed = whole(line, "seed")
    is_drawn = line.get("scenario") and seed is not None
    return _joined(text(line, "image") or text(line, "runtime"), is_drawn and f"seed {seed}"), ""


def _dns(line: Line) -> tuple[str, str]:
    kind = text(line, "type")
    return text(line, "host") + ("" if kind in ("A", "AAAA") else f" ({kind})"), ""


def _opaque(line: Line) -> tuple[str, str]:
    sizes = f"{whole(line, 'request_bytes') or 0:,} bytes out, {whole(line, 'response_bytes') or 0:,} in"
    return f"{text(line, 'protocol')} {address(line, ())}", _joined(sizes, text(line, "error"))


def _denied(line: Line) -> tuple[str, str]:
    what = _request(line) if line.get("method") else f"{text(line, 'protocol')} {address(line, (0,))}"
    return what, f"refused: {text(line, 'rule') or text(line, 'reason')}"


def _rejected(line: Line) -> tuple[str, str]:
    refusal = "closed after the handshake" if line.get("suspected") else "the agent refused our certificate"
    return address(line), refusal


def _exit(line: Line) -> tuple[str, str]:
    code, signal = whole(line, "code"), whole(line, "signal")
    stopped = text(line, "stopped").replace("_", " ")
    return _joined(code is not None and f"code {code}", signal and f"signal {signal}", stopped), ""


def _other(line: Line) -> tuple[str, str]:
    return _request(line), ""


def _tools(line: Line) -> tuple[str, ...]:
    names = [
        shown(text(call, "name"), 80) + (" (failed)" if call.get("failed") is True else remark)
        for key, remark in _CALLS.items()
        if isinstance(calls := line.get(key), list)
        for call in calls
        if isinstance(call, dict)
    ]
    more = len(names) - _MAX_TOOLS
    return (*names[:_MAX_TOOLS], *([f"and {more:,} more"] if more > 0 else []))


_CALLS = {"tool_calls": "", "server_tool_calls": " (run by the provider)", "mcp_calls": " (MCP)"}
_LABELS = {"opaque": "unread", "tls_rejected": "tls", "injected": "secret", "agent_exit": "exit"}
_WORDS: dict[str, Callable[[Line], tuple[str, str]]] = {
    "start": _start,
    "dns": _dns,
    "http": _exchange,
    "model": _exchange,
    "opaque": _opaque,
    "denied": _denied,
    "tls_rejected": _rejected,
    "injected": lambda line: (f"{text(line, 'secret')} put in for {address(line)}", ""),
    "gap": lambda line: (text(line, "detail") or text(line, "reason").replace("_", " "), ""),
    "agent_exit": _exit,
    "seal": lambda line: ("signed" if line.get("signature") else "", ""),
}
