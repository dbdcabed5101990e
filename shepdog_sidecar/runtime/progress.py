"""Showing that slow work, such as a build or a pull, is moving."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.text import printable

# Takes the share that is done, if that is known, and what is happening now.
Advance = Callable[[float | None, str], None]
# A log gets a line this often: enough to show life, and to keep a CI job from being taken for hung.
_LOG_SECONDS = 20


@contextmanager
def progress(title: str, say: Say) -> Iterator[Advance]:
    """The title is said once. Under it a terminal gets one moving bar, which goes when the work ends."""
    say(title)
    if not sys.stderr.isatty():
        yield _now_and_then(say)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def advance(share: float | None, detail: str) -> None:
            total = None if share is None else 1
            bar.update(task, completed=share, total=total, description=printable(detail)[:44])

        yield advance


def _now_and_then(say: Say) -> Advance:
    due = time.monotonic() + _LOG_SECONDS

    def advance(share: float | None, detail: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_SECONDS
            say(f"  {detail[:80]}" if share is None else f"  {share:4.0%}  {detail[:80]}")

    return advance
