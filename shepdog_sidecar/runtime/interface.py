"""What a runtime does: it takes a run's files to where the roles run, and brings the record back."""

import queue
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

Write = Callable[[bytes], object]
Say = Callable[[str], None]


@dataclass(frozen=True)
class Output:
    """Where the agent's two streams go, and our own news."""

    stdout: Write = len
    stderr: Write = len
    say: Say = lambda _: None
    # Given the run's folder, before anything starts.
    began: Callable[[Path], None] = lambda _: None


@dataclass(frozen=True)
class Bundle:
    """One run's inputs, as files on this machine."""

    # The run's own folder, still empty. A runtime that shares this disk may write the record straight in.
    run: Path
    # What the sidecar reads, laid out as `settings.Places` says.
    project: Path
    output: Output
    # For a launch that has long to wait.
    is_stopped: Callable[[], bool] = bool


class Exit(NamedTuple):
    role: str
    code: int


class Running(Protocol):
    """The roles of one run: sidecar, evaluator, agent, and the pen where that stands apart."""

    def wait(self, seconds: float) -> Exit | None:
        """The next role to end, if one does in this time."""

    def stop(self) -> None:
        """Ask for the agent to be ended, the record sealed and the verdict given."""

    def collect(self, into: Path) -> None:
        """Put the record, as it stands, in this folder, and a recorded cassette in the bundle's project."""

    def log(self, role: str) -> str:
        """What a role has printed. Not for the agent, whose output passes through."""

    def cause_of_end(self, role: str) -> str:
        """Such as "exit 137, out of memory"."""


class Runtime(Protocol):
    """Made for one plan. Making it does the slow work, such as a build, and finds what would stop a run."""

    # Of the agent's image, if it has one.
    image_id: str | None

    def launch(self, bundle: Bundle) -> AbstractContextManager[Running]:
        """Start the roles. On leaving, nothing is left of them but a record that could not be collected."""


class Exits:
    """`Running.wait`, from a blocking wait for each role."""

    def __init__(self, waits: Mapping[str, Callable[[], int]]) -> None:
        self._ended: queue.SimpleQueue[Exit] = queue.SimpleQueue()
        for role, wait in waits.items():
            threading.Thread(target=self._follow, args=(role, wait), daemon=True).start()

    def _follow(self, role: str, wait: Callable[[], int]) -> None:
        self._ended.put(Exit(role, wait()))

    def next(self, seconds: float) -> Exit | None:
        try:
            return self._ended.get(timeout=seconds)
        except queue.Empty:
            return None
