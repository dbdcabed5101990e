"""Appending to a chain. Nothing here raises when the disk fails: the loss is counted."""

import contextlib
import errno
import logging
import os
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from shepdog_sidecar.record.chain import EXCHANGES, GENESIS, MAX_LINE_BYTES, Line, canonical, link, spell

log = logging.getLogger(__name__)

Signer = Callable[[bytes], bytes]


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
        self.lost = 0
        self._file = file
        self._caller = caller
        self._sign = sign

    def append(self, kind: str, fields: Line, caller: str | None = None) -> None:
        try:
            if self.lost:
                self._write("gap", {"reason": "write_failed", "lost": self.lost}, None)
                self.lost = 0
            self._write(kind, fields, caller)
        except OSError as error:
            self.lose(error)

    def lose(self, error: OSError) -> None:
        """Count a loss. No later line, and so no seal, is written ahead of the gap that reports it."""
        if not self.lost:
            log.error("Cannot write the record: %s. Traffic goes on; the loss is counted.", error.strerror)
        self.lost += 1

    def seal(self, fields: Line) -> None:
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
            raise OSError(errno.EFBIG, "a line is too long")
        self._file.add(spelled)
        self.seq += 1
        self.head = digest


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
