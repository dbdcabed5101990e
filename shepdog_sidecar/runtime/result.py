"""What a run comes to."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from shepdog_sidecar.evaluate.summary import verdict_lines
from shepdog_sidecar.runtime.activity import Action, ToolCall, read_activity


@dataclass(frozen=True)
class Result:
    """A verdict. `str(result)` is the text that the command prints."""

    folder: Path
    exit_code: int
    # As in record.json.
    record: dict[str, Any] = field(repr=False)

    @property
    def verdict(self) -> str:
        """PASS, FAIL, UNKNOWN or ANOMALY."""
        return str(self.record["verdict"])

    @property
    def passed(self) -> bool:
        return self.verdict == "PASS"

    @property
    def reason(self) -> str:
        return str(self.record["verdict_reason"])

    @property
    def failure_mode(self) -> str | None:
        mode: str | None = self.record["failure_mode"]
        return mode

    @property
    def task_completed(self) -> bool | None:
        completed: bool | None = self.record["task_completed"]
        return completed

    @property
    def head(self) -> str:
        return str(self.record["chain_head"])

    @property
    def actions(self) -> tuple[Action, ...]:
        """Its requests to services, in order. Model calls and handshakes are left out."""
        return self._activity[0]

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return self._activity[1]

    @cached_property
    def _activity(self) -> tuple[tuple[Action, ...], tuple[ToolCall, ...]]:
        return read_activity(self.folder, self.head)

    def __str__(self) -> str:
        return "\n".join(verdict_lines(self.record, self.folder))
