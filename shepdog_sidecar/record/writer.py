"""Appending to a chain. Nothing here raises when the disk fails: `can_write` says so, and traffic stops."""

import contextlib
import errno
import logging
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from shepdog_sidecar.record.chain import EXCHANGES, GENESIS, MAX_LINE_BYTES, Line, canonical, link, spell

log = logging.getLogger(__name__)

Signer = Callable[[bytes], bytes]
# More than can be under way at once.
_MAX_WAITING = 10_000
_RESERVED_BYTES = 256 * 1024


class _TooLong(OSError):
    pass


class AppendOnly:
    """A file that takes each piece whole or not at all.

    There is no buffer: once `add` returns, the piece outlives a `kill -9`.
    """

    def __init__(self, path: Path) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)
        self.size = os.fstat(self.fd).st_size

    def add(self, piece: bytes) -> None:
        try:
            rest = piece
            while rest:
                rest = rest[os.write(self.fd, rest) :]
        except OSError:
            with contextlib.suppress(OSError):
                self.cut(self.size)
            raise
        self.size += len(piece)

    def cut(self, size: int) -> None:
        os.ftruncate(self.fd, size)
        self.size = size


class ChainWriter:
    def __init__(
        self, file: AppendOnly, caller: str, sign: Signer | None = None, seq: int = 0, head: str = GENESIS
    ) -> None:
        self.seq = seq
        self.head = head
        # Told once, each time that writing begins to fail.
        self.on_failure: Callable[[], None] | None = None
        self._file = file
        self._caller = caller
        self._sign = sign
        self._failure = ""
        self._lost = 0
        # The lines of traffic that was under way, kept until there is room for them.
        self._waiting: deque[tuple[str, Line, str | None]] = deque()

    @property
    def is_behind(self) -> bool:
        """Whether something has happened that the file does not tell."""
        return bool(self._failure)

    def can_write(self) -> bool:
        """Asked before anything leaves. After a failure it is false until the gap is on record."""
        if self._failure:
            self._catch_up()
        elif self.is_deleted:
            self._fail("it was deleted")
        return not self._failure

    def append(self, kind: str, fields: Line, caller: str | None = None) -> int:
        """Gives the line's `seq`."""
        if self._failure:
            self._catch_up()
        if not self._failure:
            try:
                self._write(kind, fields, caller)
                return self.seq
            except _TooLong as error:
                self.lose(error)
                return self.seq
            except OSError as error:
                self._fail(error.strerror or "")
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append((kind, fields, caller))
        else:
            self._lost += 1
        return self.seq + len(self._waiting)

    def lose(self, error: OSError) -> None:
        """Count a loss. No later line, and so no seal, is written ahead of the gap that reports it."""
        self._lost += 1
        self._fail(error.strerror or "")

    def _fail(self, cause: str) -> None:
        if not self._failure:
            self._failure = cause or "the write failed"
            log.error("Cannot write the record: %s. Nothing more leaves until it can be.", self._failure)
            if self.on_failure:
                self.on_failure()

    def _catch_up(self) -> None:
        if self.is_deleted:
            return
        with contextlib.suppress(OSError):
            while self._waiting:
                try:
                    self._write(*self._waiting[0])
                except _TooLong:
                    self._lost += 1
                self._waiting.popleft()
            detail = f"it could not be written ({self._failure}), so traffic was stopped"
            self._write("gap", {"reason": "write_failed", "lost": self._lost, "detail": detail}, None)
            self._failure, self._lost = "", 0

    def seal(self, fields: Line) -> None:
        if self.can_write():
            self.append("seal", fields)
        with contextlib.suppress(OSError):
            os.fsync(self._file.fd)

    @property
    def is_deleted(self) -> bool:
        """Writes to a deleted file still succeed, and nobody will read them."""
        return os.fstat(self._file.fd).st_nlink == 0

    def close(self) -> None:
        os.close(self._file.fd)

    def _write(self, kind: str, fields: Line, caller: str | None) -> None:
        line = {
            **fields,
            "seq": self.seq + 1,
            "ts": round(time.time(), 6),
            "kind": kind,
            "caller": self._caller if caller is None else caller,
        }
        if kind == "seal" and self._sign:
            line["signature"] = self._sign((self.head + canonical(line)).encode()).hex()
        body = canonical(line)
        digest = link(self.head, body)
        spelled = spell(body, self.head, digest)
        if len(spelled) > MAX_LINE_BYTES:
            raise _TooLong(errno.EFBIG, "a line is too long")
        self._file.add(spelled)
        self.seq += 1
        self.head = digest


class Reserve:
    """Room on a run's disk, set aside in a file with no name for the end of the record and the verdict."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        # Random, since a file system that compresses would set nothing aside for zeros.
        with contextlib.suppress(OSError):
            self._file.write(os.urandom(_RESERVED_BYTES))

    def release(self) -> None:
        self._file.close()


class SideFiles:
    """The files beside a run's chain. Each method returns the fields that bind what it wrote."""

    def __init__(self, folder: Path, chain: ChainWriter) -> None:
        self._folder = folder
        self._chain = chain
        self._exchanges: AppendOnly | None = None
        self._exchanges_hash = sha256()

    def store(self, name: str, content: bytes) -> dict[str, str]:
        try:
            (self._folder / name).write_bytes(content)
        except OSError as error:
            with contextlib.suppress(OSError):
                (self._folder / name).unlink()
            self._chain.lose(error)
            return {}
        return {name: sha256(content).hexdigest()}

    def add_exchange(self, exchange: Line) -> Line:
        piece = canonical(exchange).encode() + b"\n"
        try:
            self._exchanges = self._exchanges or AppendOnly(self._folder / EXCHANGES)
            offset = self._exchanges.size
            self._exchanges.add(piece)
        except OSError as error:
            self._chain.lose(error)
            return {}
        self._exchanges_hash.update(piece)
        return {"exchange": {"offset": offset, "bytes": len(piece), "sha256": sha256(piece).hexdigest()}}

    def close_exchanges(self) -> dict[str, str]:
        if not self._exchanges:
            return {}
        os.close(self._exchanges.fd)
        return {EXCHANGES: self._exchanges_hash.hexdigest()}
