"""Reading one line of a chain, and the side files that lines bind."""

import hashlib
import json
from pathlib import Path
from typing import Any

from shepdog_sidecar.record.chain import EXCHANGES, MAX_LINE_BYTES, Line, canonical, link, spell

# An exchange holds two bodies, and JSON can spell a byte in six.
_MAX_EXCHANGE_BYTES = 8 * MAX_LINE_BYTES


class BadLine(Exception):
    """The message says what is wrong with the line."""


class NotJson(BadLine):
    pass


def read_line(raw: bytes) -> tuple[Line, str, str]:
    """A line's content, `prev` and `hash`, once the three are shown to agree."""
    try:
        text = raw.decode()
        line = json.loads(text)
    except (ValueError, RecursionError):
        raise NotJson("it is not JSON") from None
    if not isinstance(line, dict):
        raise BadLine("it is not a JSON object")
    prev, digest = line.pop("prev", None), line.pop("hash", None)
    if not (isinstance(prev, str) and isinstance(digest, str) and prev.isascii() and digest.isascii()):
        raise BadLine("it has no prev and hash")
    body = canonical(line)
    # A line spelled as we spell it cannot repeat a key, which spares most lines a second parse.
    if raw != spell(body, prev, digest):
        json.loads(text, object_pairs_hook=_refuse_repeats)
    if link(prev, body) != digest:
        raise BadLine("its content does not match its hash, so it was edited")
    return line, prev, digest


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) != len(pairs):
        raise BadLine("it repeats a JSON key, so readers could disagree on what it says")


def check_files(folder: Path, files: object) -> None:
    if not isinstance(files, dict):
        raise BadLine("its files are not a JSON object")
    for name, expected in files.items():
        path = folder / name
        if path.name != name or "\0" in name or not path.is_file():
            raise BadLine(f"it binds the file {name}, which is missing")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise BadLine(f"it binds the file {name}, which was changed")


def exchange_bytes(folder: Path, line: Line) -> bytes:
    """The entry of `exchanges.jsonl` that this line binds."""
    try:
        bound = line["exchange"]
        with (folder / EXCHANGES).open("rb") as file:
            file.seek(bound["offset"])
            piece = file.read(min(bound["bytes"], _MAX_EXCHANGE_BYTES))
        if hashlib.sha256(piece).hexdigest() == bound["sha256"]:
            return piece
    except FileNotFoundError:
        raise BadLine(f"it binds an entry of {EXCHANGES}, which is missing") from None
    except (KeyError, TypeError, ValueError, OverflowError):
        raise BadLine("its exchange field is malformed") from None
    raise BadLine(f"it binds an entry of {EXCHANGES}, which was changed")
