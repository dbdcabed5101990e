"""Verifying a chain, and a run's files against it, in one pass and constant memory."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import (
    FORMAT,
    GENESIS,
    LATEST_FORMAT,
    MAX_LINE_BYTES,
    TORN_STARTS,
    WIRE,
    Line,
    canonical,
)
from shepdog_sidecar.record.reader import BadLine, NotJson, check_files, exchange_bytes, read_line

Checker = Callable[[bytes, bytes], bool]
_BINDINGS = ("exchange", "tool_details")


@dataclass(frozen=True)
class Break:
    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


@dataclass
class Verification:
    """What holds of a chain, up to its first bad line."""

    lines: int = 0
    head: str = GENESIS
    broken: Break | None = None
    sealed: bool = False
    # The file stops in the middle of a line.
    torn: bool = False
    gaps: int = 0
    # The release that wrote the last `start`.
    version: object = None
    # The line whose hash starts with the anchor that was asked for.
    anchor_line: int | None = None


def verify(
    path: Path,
    visit: Callable[[Line], None] | None = None,
    *,
    anchor: str | None = None,
    check_signature: Checker | None = None,
) -> Verification:
    """Verify a run's folder, or a chain alone. `visit` gets each good line, less `prev` and `hash`."""
    folder = path if path.is_dir() else None
    wire = path / WIRE if folder else path
    try:
        with wire.open("rb") as file:
            return _walk(file, folder, visit, anchor, check_signature)
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename or wire}: {error.strerror}",
            f"Give a run's folder or a {WIRE} file.",
        ) from error


def _walk(
    file: BinaryIO,
    folder: Path | None,
    visit: Callable[[Line], None] | None,
    anchor: str | None,
    check_signature: Checker | None,
) -> Verification:
    found = Verification()
    # Only a shared proxy's chain goes on after a seal.
    may_restart = True
    for number, raw in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
        if number == 1:
            raw = raw.removeprefix(codecs.BOM_UTF8)
        if raw.isspace():
            continue
        try:
            if len(raw) > MAX_LINE_BYTES:
                raise BadLine(f"it is over the limit of {MAX_LINE_BYTES:,} bytes")
            if found.sealed and not may_restart:
                raise BadLine("it was added after the seal")
            line, prev, digest = read_line(raw)
            if prev != found.head:
                raise BadLine("it does not follow the line before, so a line was removed, added or moved")
            kind = line.get("kind")
            if kind == "start":
                _check_format(line)
                found.version = line.get("version")
                may_restart = may_restart and line.get("runtime") == "serve"
            elif kind == "seal" and check_signature:
                _check_seal(line, prev, check_signature)
            if folder and "files" in line:
                check_files(folder, line["files"])
            for binding in _BINDINGS:
                if folder and binding in line:
                    exchange_bytes(folder, line[binding])
        except BadLine as bad:
            found.sealed = False
            if number == 1 and b"\0" in raw[:4]:
                raise UsageError(f"{file.name} is not UTF-8 text", "Use the file as it was written.") from bad
            if isinstance(bad, NotJson) and raw.startswith(TORN_STARTS) and not raw.endswith(b"\n"):
                found.torn = True
            else:
                found.broken = Break(number, str(bad))
            break
        found.lines += 1
        found.head = digest
        found.sealed = kind == "seal"
        found.gaps += kind == "gap"
        if anchor and digest.startswith(anchor):
            found.anchor_line = number
        if visit:
            visit(line)
    return found


def _check_format(start: Line) -> None:
    version = start.get("format", FORMAT)
    if version not in (FORMAT, LATEST_FORMAT):
        raise UsageError(
            f"This record has format {version}, and this release reads up to format {LATEST_FORMAT}",
            "Upgrade shepdog-sidecar.",
        )


def _check_seal(seal: Line, prev: str, check: Checker) -> None:
    signed = dict(seal)
    try:
        signature = bytes.fromhex(signed.pop("signature"))
    except (KeyError, TypeError, ValueError):
        raise BadLine("the seal is not signed") from None
    if not check(signature, (prev + canonical(signed)).encode()):
        raise BadLine("the seal was not signed with this key")
