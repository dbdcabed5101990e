"""The cassette file: a header line, then a line for each model response. See `docs/replay.md`."""

import base64
import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.chain import canonical

FORMAT = 1
MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_CASSETTE_BYTES = 512 * 1024 * 1024

# What a request is matched on: method, host, path and body.
Question = dict[str, Any]


def question(method: str, host: str, full_path: str, body: bytes, masker: Masker) -> Question:
    """Headers and query values are left out, since credentials travel there."""
    path, _, query = full_path.partition("?")
    if parse_qs(query).get("alt") == ["sse"]:
        path += "?alt=sse"
    try:
        content = masker.deep(json.loads(body))
    except (ValueError, RecursionError):
        content = masker.text(body.decode(errors="backslashreplace"))
    return {"method": method, "host": host, "path": masker.text(path), "body": content}


@dataclass(frozen=True)
class Answer:
    status: int
    content_type: str
    body: bytes
    # The response was broken off, and is replayed so.
    cut: bool


@dataclass(frozen=True)
class Tape:
    seed: int
    entries: list[tuple[Question, Answer]]


def header_line(seed: int) -> bytes:
    return canonical({"cassette": FORMAT, "seed": seed}).encode() + b"\n"


def entry_line(asked: Question, answer: Answer, masker: Masker) -> bytes:
    response: dict[str, Any] = {
        "status": answer.status,
        "content_type": answer.content_type,
        "cut": answer.cut,
    }
    try:
        response["body"] = masker.text(answer.body.decode())
    except UnicodeDecodeError:
        response["body_base64"] = base64.b64encode(answer.body).decode()
    return canonical({"request": asked, "response": response}).encode() + b"\n"


def parse(text: str, origin: str) -> Tape:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    number = 1
    try:
        header = json.loads(lines[0][1])
        if header["cassette"] > FORMAT:
            raise UsageError(f"{origin} has cassette format {header['cassette']}", "Upgrade shepdog-sidecar.")
        if header["cassette"] != FORMAT:
            raise ValueError("No release wrote this format")
        tape = Tape(int(header["seed"]), [])
        for number, line in lines[1:]:  # noqa: B007 (the error names it)
            entry = json.loads(line)
            tape.entries.append((dict(entry["request"]), _answer(entry["response"])))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{origin}, line {number}: this is not a cassette's line",
            "Name a file that does not exist yet to record a new one.",
        ) from error
    return tape


def _answer(response: dict[str, Any]) -> Answer:
    body = response["body"].encode() if "body" in response else base64.b64decode(response["body_base64"])
    return Answer(int(response["status"]), str(response["content_type"]), body, bool(response["cut"]))
