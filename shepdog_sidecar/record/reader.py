"""Reading one line of a chain, and the side files that lines bind."""

import hashlib
import json
import os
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
    try:
        body = canonical(line)
        # A line spelled as we spell it cannot repeat a key, which spares most lines a second parse.
        if raw != spell(body, prev, digest):
            json.loads(text, object_pairs_hook=refuse_repeats)
    except RecursionError:
        raise BadLine("it is nested too deep") from None
    if link(prev, body) != digest:
        raise BadLine("its content does not match its hash, so it was edited")
    return line, prev, digest


def refuse_repeats(pairs: list[tuple[str, Any]]) -> Line:
    if len(joined := dict(pairs)) != len(pairs):
        raise BadLine("it repeats a JSON key, so readers could disagree on what it says")
    return joined


def check_files(folder: Path, files: object) -> None:
    if not isinstance(files, dict):
        raise BadLine("its files are not a JSON object")
    for name, expected in files.items():
        path = folder / name
        if path.name != name or not os.path.isfile(path):
            raise BadLine(f"it binds the file {name}, which is missing")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise BadLine(f"it binds the file {name}, which was changed")


def exchange_bytes(folder: Path, binding: object) -> bytes:
    """The entry of `exchanges.jsonl` that a line's `exchange` binds."""
    match binding:
        case {"offset": int(offset), "bytes": int(size), "sha256": str(digest)} if (
            offset >= 0 and 0 <= size <= _MAX_EXCHANGE_BYTES
        ):
            path = folder / EXCHANGES
        case _:
            raise BadLine("its exchange field is malformed")
    if not path.is_file():
        raise BadLine(f"it binds an entry of {EXCHANGES}, which is missing")
    with path.open("rb") as file:
        file.seek(min(offset, path.stat().st_size))
        piece = file.read(size)
    if hashlib.sha256(piece).hexdigest() != digest:
        raise BadLine(f"it binds an entry of {EXCHANGES}, which was changed")
    return piece
