"""Our stdout and stderr, made so that neither their reader nor an agent's words can change the result."""

import errno
import io
import os
import re
import select
import stat
import sys
from typing import Any, TextIO

from shepdog_sidecar.errors import HarnessError

_READER_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


def guard_streams() -> None:
    # Were one of them closed, the next file to be opened would take its number, and get our output.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdout, sys.stderr = _guarded(1, sys.stdout), _guarded(2, sys.stderr)


def _guarded(number: int, stream: TextIO | None) -> TextIO:
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(_Stream(number), encoding, "backslashreplace", write_through=True)


class _Stream(io.FileIO):
    """It has no buffer, so no write is left to fail while Python exits."""

    def __init__(self, number: int) -> None:
        super().__init__(number, "w", closefd=False)
        is_log = os.environ.get("GITHUB_ACTIONS") == "true" and not stat.S_ISREG(os.fstat(number).st_mode)
        self._escaper = WorkflowCommandEscaper() if is_log else None

    def write(self, data: Any) -> int:
        left = memoryview(self._escaper.escaped(bytes(data)) if self._escaper else data)
        try:
            while left:
                # None: whoever shares the pipe has made it non-blocking, and it is full.
                if (written := super().write(left)) is None:
                    select.select([], [self], [])
                left = left[written or 0 :]
        except OSError as error:
            # A reader may leave, as `head` does, and so may a terminal. But a result must not be cut unseen.
            if self.fileno() == 1 and error.errno not in _READER_LEFT:
                raise HarnessError(f"Cannot write to stdout: {error.strerror}", "Make room there.") from error
        return len(data)


class WorkflowCommandEscaper:
    """GitHub's runner obeys `##[` anywhere in a line, and `::` at a line's start.

    The last character of each is written as JSON would escape it. So nothing need be held back between two
    writes, and JSON keeps its meaning.
    """

    _BLANKS = rb"[^!-~\r\n]*+"
    _COMMAND = re.compile(rb"##\[|[\r\n]" + _BLANKS + rb"::")
    _BEGUN = re.compile(rb"[\r\n]" + _BLANKS + rb"(:?)\Z")

    def __init__(self) -> None:
        # The least text that leaves a command as far begun as all that was written does.
        self._before = b"\n"

    def escaped(self, data: bytes) -> bytes:
        before, text = self._before, self._before + data
        begun = self._BEGUN.search(text)
        self._before = (
            b"\n" + begun[1] if begun else b"##" if text.endswith(b"##") else b"#" * text.endswith(b"#")
        )
        return self._COMMAND.sub(lambda found: found[0][:-1] + b"\\u%04x" % found[0][-1], text)[len(before) :]
