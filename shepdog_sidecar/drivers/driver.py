"""What every way of asking an agent has in common."""

from dataclasses import dataclass
from typing import Protocol

from shepdog_sidecar.record.events import Silence


@dataclass(frozen=True)
class Reply:
    """The agent's message. Under a `problem` there is none, and `text` is what came in its place."""

    text: str = ""
    status: int | None = None
    problem: Silence | None = None


class NoReply(Exception):
    def __init__(self, problem: Silence, text: str = "", status: int | None = None) -> None:
        self.reply = Reply(text, status, problem)


class Driver(Protocol):
    async def open(self) -> None:
        """Return once the agent can be asked."""

    async def say(self, text: str) -> Reply:
        """Ask once, or raise `NoReply`. To ask again could make the agent write twice."""

    def close(self) -> None: ...
