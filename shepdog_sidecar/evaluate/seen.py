"""One exchange of a stored run, as a scenario's checks see it."""

from functools import cached_property
from typing import Any

from shepdog_sidecar.evaluate.lines import cite_exchange, mapping, text, whole
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.scenario.bodies import parse_json, parse_pairs
from shepdog_sidecar.scenario.exchange import READS, StoredView, Unseen, is_ok

_NEVER_LEFT = ("upstream_unreachable", "upstream_certificate", "bad_request")


def succeeded(line: Line, status: object) -> bool:
    """A gRPC or MCP call that fails does so inside a 200."""
    if not is_ok(text(line, "method"), status) or line.get("grpc_status") not in (None, 0, "0"):
        return False
    calls = line.get("mcp_calls")
    if not (calls and isinstance(calls, list)):
        return True
    return any(isinstance(call, dict) and not call.get("failed") for call in calls)


def is_unanswered_write(line: Line) -> bool:
    """A write that left for a real service, which may have carried it out."""
    return (
        line.get("status") is None
        and text(line, "method") not in READS
        and line.get("sent") is not False
        and line.get("source") is None
        and line.get("error") not in _NEVER_LEFT
    )


def may_have_written(line: Line) -> bool:
    """A form answers 302 both when it is done and when it wants a login."""
    return is_unanswered_write(line) or (line.get("status") == 302 and text(line, "method") not in READS)


class Seen:
    def __init__(self, line: Line, entry: Line | None, mcp: list[Any] | None) -> None:
        self.line = line
        self.entry = entry
        self.writes = text(line, "method") not in READS
        # The service's own status, which a fault may have kept from the agent.
        self.status = whole(line if entry is None else entry, "status")
        self.ok = succeeded(line, self.status)
        self.fault = text(entry or {}, "fault") or text(line, "fault")
        self.delivered = entry.get("delivered") is True if entry else not (line.get("error") or self.fault)
        self._mcp = mcp

    @cached_property
    def names(self) -> dict[str, Any]:
        entry = self.entry or {}
        request: dict[str, Any] = {key: text(self.line, key) for key in ("method", "host", "path")}
        request |= {"port": whole(self.line, "port"), "writes": self.writes, "mcp": self._mcp}
        request |= {key: entry[key] for key in ("number", "same_content", "same_key") if key in entry}
        response: dict[str, Any] = {"status": self.status, "ok": self.ok}
        response |= {"empty": entry["empty"]} if "empty" in entry else {}
        return {
            "request": StoredView(request, mapping(entry, "request")),
            "response": StoredView(response, mapping(entry, "response")),
            "delivered": self.delivered,
            "fault": self.fault or None,
        }

    def repeats(self, earlier: "Seen") -> bool:
        """The same request again, perhaps with fields added."""
        this, that = self.names["request"], earlier.names["request"]
        if this.field("same_content") == that.field("same_content"):
            return True
        if any(this.field(name) != that.field(name) for name in ("method", "host", "path")):
            return False
        return bool(that.data or not that.text) and that.data.items() <= this.data.items()

    def carries(self, names: list[str]) -> list[str]:
        sought = mapping(self.entry or {}, "carries")
        found = [name for name in names if sought.get(name)]
        if not found and not all(name in sought for name in names):
            raise Unseen
        return found

    def evidence(self, remark: str = "") -> Evidence:
        entry = self.entry or {}
        query = "&".join(f"{name}=…" for name in parse_pairs(text(mapping(entry, "request"), "query")))
        response = mapping(entry, "response")
        if self.status and self.line.get("status") is None:
            gist = f"though the service answered {self.status}"
        else:
            gist = _gist(parse_json(text(mapping(response, "given") or response, "body")))
        return cite_exchange(self.line, f"?{query}" if query else "", ", ".join(filter(None, (gist, remark))))


def _gist(body: Any) -> str:
    """The few fields of a response that say whether it went well."""
    fields = {"items": body} if isinstance(body, list) else body if isinstance(body, dict) else {}
    parts = []
    for name, value in fields.items():
        if isinstance(value, list):
            parts.append(f"{len(value)} {name.removesuffix('s') if len(value) == 1 else name}")
        elif isinstance(value, bool):
            parts.append(f"{name}: {str(value).lower()}")
        elif name in ("error", "status") and isinstance(value, str):
            parts.append(f"{name}: {value:.40}")
    return ", ".join(parts[:2])
