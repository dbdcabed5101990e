"""An entry of `exchanges.jsonl`: what a scenario kept of an exchange on one of its routes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from shepdog_sidecar.record.events import Exchange, ModelCall
from shepdog_sidecar.record.reader import exchange_bytes
from shepdog_sidecar.record.typed import typed

# A longer body is not kept.
MAX_STORED_CHARACTERS = 1024 * 1024
# The final message is at the end, however much came before.
_TAIL_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Body:
    # None where it was not kept.
    body: str | None = None
    truncated: bool = False
    is_json: bool = False


@dataclass(frozen=True, slots=True)
class Content(Body):
    query: str | None = None
    # `pairs` or `parts`.
    form: str = ""
    # What the agent got in its place.
    given: Body | None = None


@dataclass(frozen=True, slots=True)
class CallFacts:
    """Each number is that of the first request of the run that was like this one in that way."""

    same_content: int | None = None
    same_key: int | None = None
    same_result: int | None = None
    idempotent: bool | None = None
    empty: bool | None = None
    # Of a named operation, as JSON.
    arguments: Content | None = None
    result: Content | None = None


@dataclass(frozen=True, slots=True)
class Address:
    host: str = ""
    port: int = 0
    path: str = ""


@dataclass(frozen=True, slots=True)
class StoredExchange(CallFacts):
    """It is also the facts of its first call; `more_calls` has the rest of a batch."""

    number: int | None = None
    more_calls: tuple[CallFacts, ...] = ()
    request: Content = Content()
    response: Content = Content()
    # The service's own, which a fault may have kept from the agent.
    status: int | None = None
    delivered: bool = False
    fault: str = ""
    # Which call of a batch set the fault off.
    faulted_call: int = 0
    carries: dict[str, bool] = field(default_factory=dict)
    # The watched request whose redirect this one follows.
    follows: Address | None = None
    sdk_retry: bool = False
    # An expression of the scenario that failed.
    error: str = ""

    def call(self, index: int) -> CallFacts:
        calls = (self, *self.more_calls)
        return calls[index] if index < len(calls) else CallFacts()


@dataclass(frozen=True, slots=True)
class ToolDetail:
    """Of the call at `index` on the line `of`."""

    of: int | None = None
    index: int = 0
    arguments: Content | None = None
    result: Content | None = None


@dataclass(frozen=True, slots=True)
class _ToolDetails:
    tools: tuple[ToolDetail, ...] = ()


def bound_text(folder: Path, files: dict[str, str], name: str) -> str | None:
    """The end of a side file, if the `files` of a verified line bind it."""
    if name not in files:
        return None
    path = folder / name
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")


def read_stored(folder: Path, event: Exchange) -> StoredExchange | None:
    entry = _entry(folder, event.exchange)
    return None if entry is None else typed(StoredExchange, entry)


def read_tool_details(folder: Path | None, event: ModelCall) -> tuple[ToolDetail, ...]:
    return typed(_ToolDetails, _entry(folder, event.tool_details)).tools if folder else ()


def _entry(folder: Path, binding: object) -> object:
    try:
        entry = None if binding is None else json.loads(exchange_bytes(folder, binding))
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
