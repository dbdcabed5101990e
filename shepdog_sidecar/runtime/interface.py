"""What differs between running in containers and on the host: how the four roles start and stop."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

Write = Callable[[bytes], object]


@dataclass(frozen=True)
class Output:
    """Where the agent's two streams go, and our own news."""

    stdout: Write = len
    stderr: Write = len
    say: Callable[[str], None] = lambda _: None
    # Given the run's folder, before anything starts.
    began: Callable[[Path], None] = lambda _: None


class Process(Protocol):
    def wait(self) -> int: ...

    def terminate(self) -> None:
        """Send SIGTERM, if it still runs."""

    def log(self) -> str:
        """What it has printed. Not for the agent, whose output passes through."""

    def obituary(self) -> str:
        """How it ended, such as "exit 137, out of memory"."""


class Runtime(Protocol):
    image_id: str | None

    def start(self, run: Path, project: Path, output: Output) -> AbstractContextManager[dict[str, Process]]:
        """Start each role, by name. On leaving, nothing of them is left."""
