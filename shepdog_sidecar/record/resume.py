"""Opening a long-lived chain where it left off."""

import errno
import fcntl
import os
from functools import partial
from hashlib import sha256
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import GENESIS, MAX_LINE_BYTES, TORN_STARTS, Line
from shepdog_sidecar.record.reader import BadLine, NotJson, read_line
from shepdog_sidecar.record.writer import AppendOnly, ChainWriter, Signer


def resume(path: Path, caller: str, sign: Signer | None) -> ChainWriter:
    """The only writer of this file. Whatever the last one may have lost is reported in a `gap`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        file = AppendOnly(path)
        fcntl.flock(file.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return _resume(path, file, caller, sign)
    except BlockingIOError as error:
        raise UsageError(
            f"Another process is writing {path}", "Stop it, or give another --record."
        ) from error
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}", "Give another --record.") from error
    except BadLine as bad:
        raise UsageError(
            f"The chain in {path} cannot go on from its last line: {bad}",
            "Check it with `shepdog-sidecar verify`, then move it aside or give another --record.",
        ) from bad


def _resume(path: Path, file: AppendOnly, caller: str, sign: Signer | None) -> ChainWriter:
    start = max(0, file.size - 2 * MAX_LINE_BYTES)
    whole, _, torn = os.pread(file.fd, file.size - start, start).rpartition(b"\n")
    try:
        read_line(torn)
    except NotJson:
        if torn and not torn.startswith(TORN_STARTS):
            raise
    else:
        # Only the newline was lost.
        whole, torn = torn, b""
        file.add(b"\n")
    last: Line = {}
    head = GENESIS
    if last_raw := whole.rstrip().rpartition(b"\n")[2]:
        last, _, head = read_line(last_raw)
    if last.get("kind") == "seal" and "files" in last:
        raise BadLine("it is the seal of a finished run")
    seq = last["seq"] if isinstance(last.get("seq"), int) else _count_lines(path)
    chain = ChainWriter(file, caller, sign, seq, head)
    if torn:
        digest = sha256(torn).hexdigest()
        path.with_name(f"{path.name}.torn-{digest[:8]}").write_bytes(torn)
        file.cut(file.size - len(torn))
        chain.append("gap", {"reason": "torn_line", "torn_bytes": len(torn), "torn_sha256": digest})
    elif last and last.get("kind") != "seal":
        chain.append("gap", {"reason": "unclean_stop"})
    return chain


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
