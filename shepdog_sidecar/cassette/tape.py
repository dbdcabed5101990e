"""The cassette file: a header line, then a line for each exchange. See `docs/replay.md`."""

import base64
import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs

from shepdog_sidecar.actions.bodies import NOT_JSON, parse_json
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import canonical

if TYPE_CHECKING:
    from shepdog_sidecar.actions.recorded import Recorded

FORMAT = 1
# Of one that holds services too.
LATEST_FORMAT = 2
MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_CASSETTE_BYTES = 512 * 1024 * 1024
_MAX_ESCAPES = 16
_MAX_NESTING = 110
_MAX_SEED = 2**128
_LINE = re.compile(r"[^\n]*\n?")


@dataclass(frozen=True)
class Question:
    """What a request is matched on. Headers and query values are left out, since credentials travel there."""

    method: str
    host: str
    path: str
    # The JSON value, or else the text.
    body: Any


def question(method: str, host: str, full_path: str, body: bytes) -> Question:
    path, _, query = full_path.partition("?")
    if parse_qs(query).get("alt") == ["sse"]:
        path += "?alt=sse"
    text = body.decode(errors="backslashreplace")
    return Question(method, host, path, text if (value := parse_json(text)) is NOT_JSON else value)


@dataclass(frozen=True)
class Answer:
    status: int
    content_type: str
    body: bytes
    # The response was broken off, and is replayed so.
    cut: bool


@dataclass(frozen=True)
class Mask:
    """What one `[masked]` stands for. With neither a secret nor a variable, it cannot be put back."""

    # Each value that was masked in a request has a number.
    secret: int | None = None
    variable: str | None = None
    spelling: str = "plain"
    # How many JSON strings it lies within, and whether it was a number.
    depth: int = 0
    number: bool = False


@dataclass(frozen=True)
class Entry:
    asked: Question
    answer: Answer
    # One for each `[masked]`, in order. None is for one that was there before we masked anything.
    request_masks: tuple[Mask | None, ...] = ()
    response_masks: tuple[Mask | None, ...] = ()


@dataclass(frozen=True)
class Tape:
    seed: int
    entries: list[Entry]
    has_services: bool = False
    # By host and port.
    services: "dict[tuple[str, int], list[Recorded]]" = field(default_factory=dict)


def header_line(seed: int, has_services: bool = False) -> bytes:
    return canonical({"cassette": LATEST_FORMAT if has_services else FORMAT, "seed": seed}).encode() + b"\n"


def service_line(host: str, port: int, exchange: dict[str, Any]) -> bytes:
    return (
        json.dumps({"host": host, "port": port, "exchange": exchange}, separators=(",", ":")).encode() + b"\n"
    )


def entry_line(entry: Entry) -> bytes:
    answer = entry.answer
    response: dict[str, Any] = {
        "status": answer.status,
        "content_type": answer.content_type,
        "cut": answer.cut,
    }
    try:
        response["body"] = answer.body.decode()
    except UnicodeDecodeError:
        response["body_base64"] = base64.b64encode(answer.body).decode()
    line = {"request": dict(vars(entry.asked)), "response": response}
    for side, masks in zip(line.values(), (entry.request_masks, entry.response_masks), strict=True):
        if masks:
            side["masks"] = [each and _unusual(each) for each in masks]
    # Keys are not sorted here, or the masks would be out of order.
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


def _unusual(mask: Mask) -> dict[str, Any]:
    usual = vars(Mask())
    return {name: value for name, value in vars(mask).items() if value != usual[name]}


def parse(text: str, origin: str) -> Tape:
    tape, number = None, 1
    try:
        for number, line in enumerate(_LINE.finditer(text), 1):  # noqa: B007 (the error names it)
            if not line[0].strip():
                continue
            value = json.loads(line[0])
            if tape is None:
                tape = _header(value, origin)
            elif tape.has_services and "exchange" in value:
                # Only such a cassette pays for the import.
                from shepdog_sidecar.actions.recorded import Recorded

                address = _text(value["host"]), _whole(value["port"], 0, 65535)
                tape.services.setdefault(address, []).append(Recorded.model_validate(value["exchange"]))
            else:
                tape.entries.append(_entry(value["request"], value["response"]))
        if tape is None:
            number = 1
            raise ValueError("It is empty")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{origin}, line {number}: this is not a cassette's line",
            "Name a file that does not exist yet to record a new one.",
        ) from error
    return tape


def _header(header: dict[str, Any], origin: str) -> Tape:
    if (version := _whole(header["cassette"], 1, 10**6)) > LATEST_FORMAT:
        raise UsageError(f"{origin} has cassette format {version}", "Upgrade shepdog-sidecar.")
    return Tape(_whole(header["seed"], -_MAX_SEED, _MAX_SEED), [], version > FORMAT)


def _entry(request: dict[str, Any], response: dict[str, Any]) -> Entry:
    asked = Question(
        _text(request["method"]), _text(request["host"]), _text(request["path"]), request["body"]
    )
    _check_nesting(asked.body)
    body = response["body"].encode() if "body" in response else base64.b64decode(response["body_base64"])
    content_type = _text(response["content_type"])
    if not content_type.replace("\t", " ").isprintable():
        raise ValueError("It cannot stand in a header")
    answer = Answer(_whole(response["status"], 200, 999), content_type, body, bool(response["cut"]))
    return Entry(asked, answer, *(tuple(map(_mask, side.get("masks", ()))) for side in (request, response)))


def _mask(value: dict[str, Any] | None) -> Mask | None:
    if value is None:
        return None
    secret, variable = value.get("secret"), value.get("variable")
    return Mask(
        None if secret is None else _whole(secret, 0, 2**32),
        None if variable is None else _text(variable),
        _text(value.get("spelling", "plain")),
        _whole(value.get("depth", 0), 0, _MAX_ESCAPES),
        bool(value.get("number")),
    )


def _whole(value: object, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError("Not a whole number in range")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("Not a string")
    return value


def _check_nesting(body: object) -> None:
    """So that no walk over it runs out of stack."""
    level = [body]
    for _ in range(_MAX_NESTING):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [child for each in holders for child in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise RecursionError
