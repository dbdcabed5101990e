"""A suite's progress on stderr: a line for each trial, under a bar where there is a terminal."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.text import Text

from shepdog_sidecar.suite.outcome import Outcome
from shepdog_sidecar.text import COLOURS, printable


class Progress:
    def __init__(self, total: int, done: int) -> None:
        self._total = total
        self._done = done
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        # CI systems set FORCE_COLOR, and a bar that redraws would fill their logs.
        self._console = Console(stderr=True, force_terminal=sys.stderr.isatty(), soft_wrap=True)
        self._has_bar = self._console.is_interactive
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}"),
            console=self._console,
            transient=True,
        )
        self._task = self._bar.add_task("", total=total, completed=done)

    @contextmanager
    def shown(self) -> Iterator[None]:
        if self._has_bar:
            with self._bar:
                yield
        else:
            yield

    def trial(self, run: Outcome, news: list[str], worded: tuple[str, str] | None = None) -> None:
        """In a log, each head is kept. On a terminal, the bar is enough to tell of a pass."""
        word, reason = worded or (run.status, run.reason)
        with self._lock:
            self._done += 1
            self._counts[word] += 1
            counts = ", ".join(f"{count} {status}" for status, count in self._counts.items())
            self._bar.update(self._task, completed=self._done, description=counts)
            if self._has_bar and word == "PASS":
                return
            words = f"  {run.agent}, {run.scenario}, {run.title}: {reason}"
            words += f"   {run.id}   head {run.head}" if run.head and not self._has_bar else ""
            count = f"[{self._done:>{len(str(self._total))}}/{self._total}] "
            self._console.print(Text.assemble(count, (word, f"bold {COLOURS[word]}"), words))
            for line in news:
                self._console.print(Text(f"  {printable(line)}"))
