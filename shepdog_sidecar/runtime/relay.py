"""The agent's output on its way to a reader who may be slow, such as a pager.

Held up by that reader, the agent would run into its deadline, so the output waits here instead.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shepdog_sidecar.runtime.interface import Output

# Twice what an agent may print on stdout. Past it the agent does wait, and still nothing is lost.
_HELD_BYTES = 128 * 1024 * 1024
# What it costs to hold one write, besides its data.
_OVERHEAD_BYTES = 128
_KEPT_ERROR_BYTES = 8192
_PATIENCE_SECONDS = 1.0


class Relay:
    def __init__(self, to: Output) -> None:
        self._to = to
        self._held: deque[tuple[Callable[[Any], object], bytes | str]] = deque()
        self._held_bytes = 0
        self._changed = threading.Condition()
        self._has_limit = True
        self._is_closed = False
        self.failure: Exception | None = None
        self.last_errors = b""
        # Our own news keeps its place among the agent's words.
        self.output = replace(
            to,
            stdout=lambda data: self._hold(to.stdout, data),
            stderr=self._hold_errors,
            say=lambda text: self._hold(to.say, text),
        )
        threading.Thread(target=self._pass_on, daemon=True).start()

    def take_the_rest(self) -> None:
        """The agent has ended, so what is still on its way is little, and must not wait for the reader."""
        with self._changed:
            self._has_limit = False
            self._changed.notify_all()

    def close(self, gives_up: Callable[[], bool]) -> None:
        """Wait until the reader has it all, or until it is stuck and the user `gives_up`."""
        self.take_the_rest()
        with self._changed:
            while self._held:
                if not self._changed.wait(_PATIENCE_SECONDS) and gives_up():
                    break
            self._is_closed = True
            self._changed.notify_all()

    def _hold_errors(self, data: bytes) -> None:
        self.last_errors = (self.last_errors + data)[-_KEPT_ERROR_BYTES:]
        self._hold(self._to.stderr, data)

    def _hold(self, write: Callable[[Any], object], data: bytes | str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._held_bytes < _HELD_BYTES or not self._has_limit)
            self._held.append((write, data))
            self._held_bytes += len(data) + _OVERHEAD_BYTES
            self._changed.notify_all()

    def _pass_on(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._held or self._is_closed)
                if self._is_closed:
                    return
                write, data = self._held[0]
            try:
                write(data)
            except OSError:
                # The reader has left, and the run goes on.
                pass
            except Exception as error:
                self.failure = self.failure or error
            with self._changed:
                self._held.popleft()
                self._held_bytes -= len(data) + _OVERHEAD_BYTES
                self._changed.notify_all()
