"""Our own words on the terminal, and what Ctrl-C does to a run."""

import atexit
import os
import signal
import sys
from typing import TYPE_CHECKING, BinaryIO

import typer

from shepdog_sidecar.text import COLOURS, printable

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.interface import Output, Write
    from shepdog_sidecar.runtime.life import Stop
    from shepdog_sidecar.runtime.result import Result


def say(text: str) -> None:
    typer.echo(printable(text), err=True)


def tinted(word: str, colour: str) -> str:
    """typer.echo takes the colour out again when the output is piped."""
    return word if os.environ.get("NO_COLOR") else typer.style(word, colour, bold=True)


def print_verdict(result: "Result", *, err: bool) -> None:
    verdict = result.verdict
    typer.echo(tinted(verdict, COLOURS[verdict]) + str(result).removeprefix(verdict), err=err)


def passing_through(stdout: BinaryIO) -> "Output":
    from shepdog_sidecar.runtime.interface import Output

    def writer(stream: BinaryIO) -> "Write":
        return lambda data: (stream.write(data), stream.flush())

    return Output(writer(stdout), writer(sys.stderr.buffer), say)


def stop_on_signals() -> "Stop":
    """While a run is live, a signal asks it to end and cannot cut its clean-up short."""
    from shepdog_sidecar.runtime.life import Stop

    stop = Stop()

    def handle(*_: object) -> None:
        first, stop.asked = not stop.asked, True
        if first and not stop.runs:
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is no reason to stop.
        if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
            continue
        signal.signal(number, handle)
        # Python drops its handlers as it exits, and a signal then would replace the verdict's exit code.
        atexit.register(signal.signal, number, signal.SIG_IGN)
    return stop
