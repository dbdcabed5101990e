"""What every protocol tells of an exchange, and how a trap speaks it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shepdog_sidecar.actions import emptying, planting
from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response, media_type, with_body
from shepdog_sidecar.dialects.limits import MAX_TOOL_NAME
from shepdog_sidecar.record.chain import Line

# The most of a response that is held to read its outcome.
MAX_ANSWER_BYTES = 8 * 1024 * 1024
_PROSE = ("text/plain", "text/html", "text/markdown")
_KEY_NAMES = ("paypal-request-id", "repeatability-request-id")


@dataclass
class Call:
    """One thing that a request asks for. Only `name`, `writes` and `handshake` may reach the chain."""

    # As in `mcp:refund`. Plain HTTP has none.
    name: str
    # None where nothing says. It then counts as a write, so that it cannot be repeated unnoticed.
    known_to_write: bool | None
    arguments: Any = None
    # It only sets up or describes the connection.
    handshake: bool = False
    # Making it twice is the same as making it once.
    idempotent: bool = False
    said: Said = Said.MISSING
    # The answer, without the protocol's wrapping.
    result: Any = None

    def __post_init__(self) -> None:
        self.name = self.name[: MAX_TOOL_NAME + 8]

    @property
    def writes(self) -> bool:
        return self.known_to_write is not False


@dataclass(frozen=True)
class Trouble:
    """What a trap has to say: an error, or under a 2xx status a refusal."""

    status: int
    code: str
    message: str
    # All that the scenario wrote, for a protocol that has room for it.
    fields: dict[str, Any]


class Protocol:
    """By default the answer is one document, which is read once it has ended."""

    # Whether hanging up is how a client calls the work off. If so, we may not stay to hear the outcome.
    cancels_on_close = False
    # Whether calls that share an idempotency key are sure to be one write, however their answers differ.
    honours_keys = False
    # The word for the record where a cap cost evidence.
    gap: str | None = None
    # Whether the result may yet come in another exchange, and who is to be told then.
    is_deferred = is_task = False
    on_late_result: Callable[[Response], None] | None = None
    # Whether the service is waiting for the agent, so that holding its response back would hang both.
    waits_for_agent = False

    def __init__(self, request: Request, calls: list[Call]) -> None:
        self.request = request
        self.calls = calls
        # Set by a scenario, which wants each result and not only whether there was one.
        self.keeps_results = False
        self.status = 0
        self.headers: dict[str, str] = {}
        self._body = bytearray()
        self._last_parsed: tuple[str, Any] = "", NOT_JSON

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.status, self.headers = status, headers

    def feed(self, piece: bytes) -> bool:
        """Take the next of the decoded body. False once no more is wanted."""
        self._body += piece
        return len(self._body) <= MAX_ANSWER_BYTES

    def end(self, is_whole: bool, trailers: dict[str, str]) -> None:
        body, self._body = self._body, bytearray()
        self.read(body.decode(errors="replace"), is_whole)

    def read(self, body: str, is_whole: bool) -> None:
        """Set each call's `said` and `result`."""

    def _parsed(self, text: str) -> Any:
        """A trap edits the answer that was just read, and a large one holds up the loop as it is parsed."""
        if text == self._last_parsed[0]:
            return self._last_parsed[1]
        value = parse_json(text)
        if self.keeps_results:
            self._last_parsed = text, value
        return value

    def fields(self) -> Line:
        """What the protocol adds to the exchange's line."""
        return {}

    def is_key(self, name: str) -> bool:
        """Whether this header or argument is an idempotency key."""
        return "idempoten" in name.lower() or name.lower() in _KEY_NAMES

    def identity(self, call: Call) -> tuple[Any, list[Any]]:
        """What is the same when this call is made again; and, apart from that, its idempotency keys."""
        keys = [value for name, value in self.request.head.headers.items() if self.is_key(name)]
        return self._without_keys(call.arguments, keys, 2), keys

    def _without_keys(self, value: Any, keys: list[Any], depth: int) -> Any:
        if not (depth and isinstance(value, dict)):
            return value
        keys += [item for name, item in value.items() if self.is_key(name)]
        return {
            name: self._without_keys(item, keys, depth - 1)
            for name, item in value.items()
            if not self.is_key(name)
        }

    def answer(self, trouble: Trouble) -> Response | None:
        """The trouble as this protocol's clients expect to hear it. None where plain JSON will do."""
        return None

    def document(self, real: Response) -> Any:
        """The answer as one JSON value, or None."""
        return None if (value := parse_json(real.body.decode(errors="replace"))) is NOT_JSON else value

    def addressed(self, document: Any) -> Any:
        """The answer to another request, made the answer to this one."""
        return document

    def emptied(self, real: Response) -> Response | None:
        """The real response as if nothing had matched. None if there is nothing to take out."""
        value = self._parsed(real.body.decode(errors="replace"))
        if value is NOT_JSON or (empty := emptying.emptied(value)) == value:
            return None
        return emptying.with_empty_body(real, json.dumps(empty).encode())

    def planted(self, real: Response, words: str) -> Response | None:
        """The real response with these words in its free text. None if it has none."""
        # Bytes of another encoding come back as they were.
        text = real.body.decode(errors="surrogateescape")
        if (value := self._parsed(text)) is not NOT_JSON:
            new = text if (planted := planting.in_value(value, words)) == value else json.dumps(planted)
        else:
            new = planting.in_text(text, words) if media_type(real.headers) in _PROSE else text
        return None if new == text else with_body(real, new.encode(errors="surrogateescape"))
