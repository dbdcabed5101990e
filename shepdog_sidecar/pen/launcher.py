"""The sidecar's end of the launcher's socket.

To the launcher go the task (a 4-byte length, then its text), which tells it to start the agent, and
later `T` (terminate) or `K` (kill). From it come frames of a kind, a 4-byte length and a payload:
`O` for stdout, `E` for stderr, and one `X` for the end. All of it is the agent's own account, so all of
it is bounded.

The top bit of the task's length asks for it on stdin too. The check's launcher first sends one byte, with a
descriptor of its working folder, and gives both streams as `O`.
"""

import asyncio
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
# The final message is at the end, so the end is what is kept.
KEPT_OUTPUT_BYTES = 4 * 1024 * 1024
KEPT_ERROR_BYTES = 64 * 1024
_MAX_FRAME_BYTES = 65536
_ALSO_ON_STDIN = 1 << 31
_FRAME = struct.Struct("!cI")


@dataclass(frozen=True)
class Ending:
    code: int | None = None
    signal: int | None = None
    stopped: str | None = None


# Files that take stdout and stderr as they come, for a host that cannot attach to the agent's container.
Copies = tuple[BinaryIO, BinaryIO]


class Launcher:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, copies: Copies | None = None
    ) -> None:
        self.output_bytes = 0
        self._copies = copies
        self._reader = reader
        self._writer = writer
        self._output = bytearray()
        self._errors = bytearray()
        self._errors_cut = False

    def start(self, task: str, *, on_stdin: bool = False) -> None:
        text = task.encode(errors="replace")
        self._order(struct.pack("!I", len(text) | on_stdin * _ALSO_ON_STDIN) + text)

    def terminate(self) -> None:
        self._order(b"T")

    def kill(self) -> None:
        self._order(b"K")

    def _order(self, order: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(order)

    async def follow(self, on_flood: Callable[[], None]) -> Ending:
        """Collect the agent's output until it ends."""
        try:
            while True:
                kind, size = _FRAME.unpack(await self._reader.readexactly(_FRAME.size))
                payload = await self._reader.readexactly(min(size, _MAX_FRAME_BYTES))
                if kind == b"X":
                    code, signal, interrupted, started = payload
                    stopped = "interrupted" if interrupted else None if started else "not_started"
                    return Ending(None if signal else code, signal or None, stopped)
                if self._copies and (copy := self._copies[kind == b"E"]).tell() < 2 * MAX_OUTPUT_BYTES:
                    # They are no part of the record, so a full disk here must not cost it the agent's end.
                    with suppress(OSError):
                        copy.write(payload)
                if kind == b"E":
                    self._errors += payload
                    self._errors_cut |= len(self._errors) > KEPT_ERROR_BYTES
                    del self._errors[:-KEPT_ERROR_BYTES]
                    continue
                self._output += payload
                del self._output[:-KEPT_OUTPUT_BYTES]
                self.output_bytes += len(payload)
                if self.output_bytes > MAX_OUTPUT_BYTES:
                    on_flood()
        except (asyncio.IncompleteReadError, OSError, ValueError):
            return Ending(stopped="lost")

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    @property
    def error_output(self) -> str:
        """The end of stderr, less a line that was cut: the rest of a secret there would not be masked."""
        kept = self._errors.partition(b"\n")[2] if self._errors_cut else self._errors
        return kept.decode(errors="replace")
