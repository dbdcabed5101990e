"""Reading a wire line's fields leniently, and putting a line into words."""

from typing import Any

from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.record.chain import Line
from shepdog_sidecar.text import printable

_DEFAULT_PORTS = (80, 443, 0)
_LONGEST = 200


def text(line: Line, key: str) -> str:
    value = line.get(key)
    return value if isinstance(value, str) else ""


def whole(line: Line, key: str) -> int | None:
    value = line.get(key)
    return value if type(value) is int else None


def number(line: Line, key: str) -> float | None:
    value = line.get(key)
    # The bound also leaves out NaN and the infinities, which `record.json` could not hold.
    return value if isinstance(value, int | float) and abs(value) < 1e15 else None


def mapping(line: Line, key: str) -> dict[str, Any]:
    value = line.get(key)
    return value if isinstance(value, dict) else {}


def address(line: Line, default_ports: tuple[int, ...] = _DEFAULT_PORTS) -> str:
    host, port = text(line, "host"), whole(line, "port") or 0
    host = f"[{host}]" if ":" in host else host
    return host if port in default_ports else f"{host}:{port}"


def shown(words: str, longest: int = _LONGEST) -> str:
    """Text that an agent or a service chose, made safe and short enough to print."""
    return printable(words if len(words) <= longest else words[: longest - 1] + "…")


def cite(line: Line, words: str) -> Evidence:
    return Evidence(whole(line, "seq"), words)


def cite_exchange(line: Line, query: str = "", remark: str = "") -> Evidence:
    request = f"{text(line, 'method')} {address(line)}{text(line, 'path')}{query}"
    status = whole(line, "status")
    parts = [str(status) if status else "no response", text(line, "error").replace("_", " "), remark]
    fault = f" (fault {text(line, 'fault')})" if text(line, "fault") else ""
    return cite(line, f"{shown(request)} → {shown(', '.join(filter(None, parts)) + fault)}")
