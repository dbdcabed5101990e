"""What is learned from an exchange. `fields` gives only names, counts and hashes: text stays in memory."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class ToolCall:
    name: str
    args_sha256: str
    # The provider's own; empty where the dialect has none.
    id: str = field(default="", compare=False, repr=False)
    # Parsed; or the text, where that is not JSON.
    arguments: object = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class ToolResult:
    """What the agent told its model that a tool gave. It is the agent's own report."""

    id: str
    # Empty where the request does not give it.
    name: str
    # Out of its content blocks, and parsed if it is JSON.
    value: object = field(repr=False)
    # The report plainly says that the tool failed.
    failed: bool
    # It at least mentions trouble, so the model had been told.
    troubled: bool


@dataclass(frozen=True)
class Words:
    """What the model said to its user, without its thinking. It is for finding the answer, in memory only."""

    blocks: tuple[str, ...] = field(repr=False)
    # The arguments of a tool that agents end their work with, as JSON text.
    final_arguments: str = field(default="", repr=False)


@dataclass(frozen=True)
class Reading:
    kind: Literal["http", "model"]
    dialect: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    server_tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    unparsed: bool = False
    gap: str | None = None
    # Some providers count these two within `input_tokens` and `output_tokens`, and some apart.
    cached_tokens: int = 0
    thinking_tokens: int = 0
    # Every token of the exchange, once.
    tokens: int = 0
    # The size of what the model was given, cached or not.
    prompt_tokens: int = 0
    words: Words | None = None
    # From the request, and only if the tap was asked for them.
    results: tuple[ToolResult, ...] = ()

    def fields(self) -> dict[str, Any]:
        """What goes on the exchange's line of the record."""
        if self.kind == "http":
            return {}
        fields: dict[str, Any] = {
            "dialect": self.dialect,
            "model": self.model,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "tool_calls": _spelled(self.tool_calls),
            "server_tool_calls": _spelled(self.server_tool_calls),
        }
        if self.cached_tokens:
            fields["cached_tokens"] = self.cached_tokens
        if self.thinking_tokens:
            fields["thinking_tokens"] = self.thinking_tokens
        if self.tokens > (self.input_tokens or 0) + (self.output_tokens or 0):
            fields["total_tokens"] = self.tokens
        if self.truncated:
            fields["truncated"] = True
        if self.unparsed:
            fields["unparsed"] = True
        return fields


@dataclass(frozen=True)
class SocketReading:
    reading: Reading
    request_sha256: str
    request_bytes: int
    response_bytes: int


PLAIN = Reading("http")


def _spelled(calls: tuple[ToolCall, ...]) -> list[dict[str, Any]]:
    return [{"name": call.name, "args_sha256": call.args_sha256} for call in calls]
