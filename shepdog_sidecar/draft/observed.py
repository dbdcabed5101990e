"""What a verified chain shows an agent to have reached."""

from dataclasses import dataclass, field
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.evaluate.lines import address, text, whole
from shepdog_sidecar.evaluate.seen import succeeded
from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.record.verify import verify


@dataclass
class Use:
    """What became of the requests to one target."""

    is_model: bool = False
    is_mcp: bool = False
    worked: bool = False
    largest_body: int = 0


@dataclass
class Observed:
    start: Line = field(default_factory=dict)
    # Real services only, the last one used last.
    uses: dict[Target, Use] = field(default_factory=dict)
    denied: dict[str, None] = field(default_factory=dict)
    used_mocks: bool = False
    is_whole: bool = False

    def see(self, line: Line) -> None:
        kind = text(line, "kind")
        host, port = normal_host(text(line, "host")), whole(line, "port") or 0
        if kind == "start":
            self.start = self.start or line
        elif kind == "denied":
            self.denied[address(line, (0,))] = None
        elif kind == "opaque" and line.get("protocol") not in ("websocket", "upgrade"):
            # An upgrade is let through by the request that opened it, which has a line of its own.
            self.uses.setdefault(Target(host, port), Use())
        elif kind in ("http", "model") and line.get("source") == "mock":
            self.used_mocks = True
        elif kind in ("http", "model"):
            self._exchange(Target(host, port, text(line, "method"), text(line, "path")), line)

    def _exchange(self, target: Target, line: Line) -> None:
        use = self.uses[target] = self.uses.pop(target, Use())
        methods = line.get("mcp_methods")
        use.is_model |= line["kind"] == "model"
        use.is_mcp |= isinstance(methods, list)
        is_chatter = isinstance(methods, list) and "tools/call" not in methods
        use.worked |= succeeded(line, line.get("status")) and not is_chatter
        sizes = (whole(line, key) or 0 for key in ("request_bytes", "response_bytes"))
        use.largest_body = max(use.largest_body, *sizes)


def observe(path: Path) -> Observed:
    observed = Observed()
    found = verify(path, observed.see)
    if found.broken:
        raise UsageError(f"The record in {path} is broken at {found.broken}", "Draft from another run.")
    if not found.lines:
        raise UsageError(f"The record in {path} is empty", "Draft from another run.")
    observed.is_whole = found.sealed and not found.gaps
    return observed
