"""Model and MCP traffic: bytes in, frozen readings out, no I/O. `docs/dialects.md` is the manual."""

from shepdog_sidecar.dialects.decoding import decode
from shepdog_sidecar.dialects.reading import McpCall, Reading, SocketReading, ToolCall
from shepdog_sidecar.dialects.registry import is_model_request
from shepdog_sidecar.dialects.sockets import SocketTap
from shepdog_sidecar.dialects.tap import Tap

__all__ = [
    "McpCall",
    "Reading",
    "SocketReading",
    "SocketTap",
    "Tap",
    "ToolCall",
    "decode",
    "is_model_request",
]
