"""Finding the agent's message in a response: JSON, text, server-sent events or JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from shepdog_sidecar.answer import envelopes
from shepdog_sidecar.answer.transcript import Transcript
from shepdog_sidecar.claim import declared_claim
from shepdog_sidecar.drivers.client import Response
from shepdog_sidecar.drivers.driver import NoReply

_NOT_JSON = object()
_MESSAGES = ("reply", "answer", "response", "output", "message", "text", "content", "result")
_PIECES = ("token", "delta", "chunk", "text", "content", "data", "response", "message")
# Words in an event's name or type that say it is not a part of the message.
_ASIDE = re.compile(r"tool|function|think|reason|status|progress|ping|meta|usage|log|source|start|user|human")
_ERROR = re.compile(r"(?:^|[._-])(?:error|failed)$")
_ENDS = ("done", "end", "close")


class Part(NamedTuple):
    """One event of a stream, or a whole body."""

    name: str
    text: str
    value: Any

    @property
    def kind(self) -> str:
        fields = self.value if isinstance(self.value, dict) else {}
        return str(fields.get("type") or fields.get("event") or self.name).lower()


def parts_of(response: Response) -> list[Part]:
    if response.is_events:
        return [Part(name, text, _load(text)) for name, text in _events(response.text) if text != "[DONE]"]
    whole = Part("", response.text, _load(response.text))
    if whole.value is _NOT_JSON:
        lines = [Part("", line, _load(line)) for line in response.text.split("\n") if line.strip()]
        if lines and all(isinstance(line.value, dict) for line in lines):
            return lines
    return [whole]


def at(value: Any, *path: str | int) -> Any:
    """What stands there, or None."""
    for step in path:
        if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", str(step)):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def check_stream(response: Response, parts: list[Part]) -> None:
    """A stream's status is sent before anything can go wrong, so its failure comes as its last event."""
    last = next((part for part in reversed(parts) if part.kind not in _ENDS), None)
    if last and (response.is_events or parts[1:]):
        is_only_an_error = isinstance(last.value, dict) and [*last.value] == ["error"]
        if _ERROR.search(last.kind) or (is_only_an_error and last.value["error"]):
            raise NoReply("error", last.text, response.status)


def named_message(parts: list[Part], answer_from: str, model: Transcript) -> str | None:
    """The message where `--answer-from` says that it is; None if that leaves it to us."""
    if answer_from == "model":
        return model.answer("", answer_from) or ""
    if not answer_from.startswith("json:"):
        return None
    found = (at(part.value, *answer_from.removeprefix("json:").split(".")) for part in parts)
    return _joined([_spelled(each) for each in found if each is not None])


def find_message(response: Response, parts: list[Part], model: Transcript) -> str:
    """Blank if there is none."""
    is_stream = response.is_events or len(parts) > 1
    if not is_stream and not isinstance(parts[0].value, dict | list):
        return parts[0].value if isinstance(parts[0].value, str) else response.text
    values = [part.value for part in parts if isinstance(part.value, dict | list)]
    if values and declared_claim(_spelled(values[-1])):
        return _spelled(values[-1])
    if is_stream:
        return _in_stream(parts)
    found = envelopes.message_in(values[0])
    if found and not found.is_vague:
        return found.text
    return model.answer(_spelled(values[0]), "auto") or (
        found.text if found else _field(values[0], _MESSAGES)
    )


def _in_stream(parts: list[Part]) -> str:
    own = [part for part in parts if not _ASIDE.search(part.kind)]
    # The tokens of a plain stream may each happen to be JSON, as a number is.
    plain = [part for part in own if not isinstance(part.value, dict | list) and part.kind not in _ENDS]
    quoted = all(isinstance(part.value, str) for part in plain)
    pieces = [piece for part in own if (piece := _field(part.value, _PIECES))]
    # Ollama's pieces each look like a whole message.
    if any(at(part.value, "done") is False for part in own):
        pieces = pieces or [piece for part in own if (piece := _field(at(part.value, "message"), _PIECES))]
    found = envelopes.last_message(part.value for part in parts if not _ASIDE.search(part.name.lower()))
    if found and not found.is_vague and (found.is_piece or len(pieces) < 2 or found.text not in pieces):
        return found.text
    if pieces:
        return _joined(pieces)
    return _joined([part.value if quoted else part.text for part in plain]) or (found.text if found else "")


def _joined(pieces: list[str]) -> str:
    """A stream gives its text in pieces, or as it stands so far; and it may end with all of it again."""
    if len(pieces) > 1 and len(pieces[-1]) > len(pieces[0]):
        so_far = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
        if so_far or "".join(pieces[:-1]).strip() == pieces[-1].strip():
            return pieces[-1]
    spelled: list[str] = []
    for piece in pieces:
        # Where each event is a sentence, none has the space between them.
        if spelled and spelled[-1].endswith((".", "!", "?", "…")) and piece[:1].isupper():
            spelled.append("\n")
        spelled.append(piece)
    return "".join(spelled)


def _field(value: object, names: tuple[str, ...]) -> str:
    return next((text for name in names if isinstance(text := at(value, name), str) and text), "")


def _events(text: str) -> Iterator[tuple[str, str]]:
    for block in re.sub(r"\r\n?", "\n", text).split("\n\n"):
        fields = [line.partition(":") for line in block.split("\n")]
        name = next((value.strip() for key, _, value in fields if key == "event"), "")
        if data := [value.removeprefix(" ") for key, _, value in fields if key == "data"]:
            yield name, "\n".join(data)


def _load(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
