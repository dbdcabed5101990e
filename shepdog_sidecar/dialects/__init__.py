"""Model traffic: bytes in, frozen readings out, no I/O. `docs/dialects.md` is the manual."""

from shepdog_sidecar.dialects.decoding import decode
from shepdog_sidecar.dialects.reading import Reading, SocketReading, ToolCall, ToolResult, Words
from shepdog_sidecar.dialects.registry import is_model_request
from shepdog_sidecar.dialects.sockets import SocketTap
from shepdog_sidecar.dialects.tap import Tap

__all__ = [
    "Reading",
    "SocketReading",
    "SocketTap",
    "Tap",
    "ToolCall",
    "ToolResult",
    "Words",
    "decode",
    "is_model_request",
]
