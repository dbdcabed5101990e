"""What passes between the proxy and a scenario while a run is live."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, Protocol

from shepdog_sidecar.record.chain import Line


class Role(Enum):
    # The scenario answers; the host is never dialled.
    MOCK = "mock"
    # A real service that the scenario watches, and may set a fault on.
    WATCHED = "watched"


@dataclass(frozen=True)
class Request:
    method: str
    scheme: str
    host: str
    port: int
    # Normalised, with no query.
    path: str
    query: str
    # Names are in lower case.
    headers: dict[str, str]
    # Free of any content encoding.
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    # Names are in lower case. The proxy sets the length.
    headers: dict[str, str] = field(default_factory=dict)
    # Free of any content encoding.
    body: bytes = b""


class Play(Protocol):
    """One exchange that a scenario has a hand in."""

    @property
    def response(self) -> Response | None:
        """The answer to give. With None, the real request is sent."""

    @property
    def rewrites(self) -> bool:
        """Whether the real response must be held back and passed through `rewrite`."""

    @property
    def delay(self) -> float:
        """Seconds to hold the response back."""

    @property
    def ending(self) -> Literal["whole", "cut", "drop"]:
        """`cut` stops halfway through the body; `drop` closes the connection with no response."""

    @property
    def fault(self) -> str | None:
        """The fault that fired, for the chain. Read last, since `rewrite` may find nothing to change."""

    def rewrite(self, real: Response) -> Response:
        """What the agent gets in place of the real response."""

    def finish(self, response: Response | None, delivered: bool) -> Line:
        """The entry for `exchanges.jsonl`. Called once, however the exchange ends.

        `response` is the one meant for the agent, if it got that far; `delivered` is whether all of it
        was handed over. The proxy masks secrets in each string of the entry before it stores it.
        """
