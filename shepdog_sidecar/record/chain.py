"""The rule that links one line to the next, and the names of a run's files."""

import json
from hashlib import sha256
from typing import Any

FORMAT = 1
# Of a run whose verdict rests on a conversation or a check. A reader of format 1 would pass over those lines.
LATEST_FORMAT = 2
MAX_TURNS = 100
GENESIS = "0" * 64
# A line is read whole, so this cap is what keeps a reader's memory flat.
MAX_LINE_BYTES = 16 * 1024 * 1024
# How a half-written line starts. After a power cut, a file system may leave zeros in its place.
TORN_STARTS = (b"{", b"\0")

WIRE = "wire.jsonl"
SERVICE_RECORD = "record.json"
SCENARIO = "scenario.yaml"
STDOUT = "stdout.txt"
STDERR = "stderr.txt"
ANSWER = "answer.txt"
EXCHANGES = "exchanges.jsonl"
COMMAND = "command.txt"
CHECK = "check.txt"
TASK = "task.txt"

Line = dict[str, Any]

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def said(turn: int) -> str:
    return f"say-{turn}.txt"


def replied(turn: int) -> str:
    return f"reply-{turn}.txt"


def link(prev: str, body: str) -> str:
    """The hash of the line whose canonical JSON, without `prev` and `hash`, is `body`."""
    return sha256((prev + body).encode()).hexdigest()


def spell(body: str, prev: str, digest: str) -> bytes:
    """A line as we write it."""
    return f'{body[:-1]},"prev":"{prev}","hash":"{digest}"}}\n'.encode()


def args_sha256(arguments: object) -> str:
    """The hash of a tool call's arguments, whether they came as JSON text or already parsed."""
    try:
        if isinstance(arguments, str):
            text = canonical(json.loads(arguments) if arguments.strip() else {})
        else:
            text = canonical(arguments)
    except (ValueError, RecursionError):
        if not isinstance(arguments, str):
            raise
        text = arguments
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
