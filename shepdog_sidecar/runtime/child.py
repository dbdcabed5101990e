"""A process on this host, and its output."""

import contextlib
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from shepdog_sidecar.runtime.interface import Output, Write

_LAST_OUTPUT_SECONDS = 10


class Child(ABC):
    """Its output goes `to` there, or else into its log."""

    def __init__(self, pipes: Sequence[IO[bytes] | None], to: Output | None = None) -> None:
        self._log = bytearray()
        to = to or Output(self._log.extend, self._log.extend)
        self._pumps = [
            threading.Thread(target=_pump, args=pair, daemon=True)
            for pair in zip(pipes, (to.stdout, to.stderr), strict=True)
        ]
        for pump in self._pumps:
            pump.start()

    @abstractmethod
    def poll(self) -> int | None:
        """Its exit code, if it has ended. A signal's is negative."""

    @abstractmethod
    def join(self) -> int:
        """Wait for its exit code. Any thread may."""

    @abstractmethod
    def send_signal(self, number: int) -> None: ...

    def wait(self) -> int:
        code = self.join()
        self.finish()
        return code

    def finish(self) -> None:
        for pump in self._pumps:
            pump.join(_LAST_OUTPUT_SECONDS)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.join()

    def log(self) -> str:
        return self._log.decode(errors="replace")

    def cause_of_end(self) -> str:
        code = self.poll() or 0
        return f"signal {-code}" if code < 0 else f"exit {code}"


class Spawned(Child):
    def __init__(
        self,
        command: list[str],
        folder: Path,
        environment: Mapping[str, str],
        to: Output | None = None,
        *fds: int,
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        # The child inherits this, so a stop that comes before its handlers waits for them.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        try:
            # In a session of its own, it hears of Ctrl-C from us, and can still seal the record.
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=fds,
                bufsize=0,
                start_new_session=True,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        super().__init__((self._process.stdout, self._process.stderr), to)

    def poll(self) -> int | None:
        return self._process.poll()

    def join(self) -> int:
        return self._process.wait()

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)


def _pump(pipe: IO[bytes], write: Write) -> None:
    with pipe:
        while data := pipe.read(65536):
            with contextlib.suppress(OSError):
                write(data)
