import sys
from typing import Annotated

import typer
from typer import Option

from shepdog_sidecar.cli.console import say, stop_on_signals, tinted
from shepdog_sidecar.cli.options import RECORDS, Local, Records
from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.text import printable

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": "white"}


def command(
    image: Annotated[str | None, Option(metavar="IMG", help="List this image's trust stores too.")] = None,
    local: Local = False,
    records: Records = RECORDS,
) -> None:
    """Check this machine, and try the ways out of a real pen.

    Every probe is aimed at a canary of its own, on a network that leads nowhere else.
    """
    from shepdog_sidecar.doctor.checks import examine

    if image and local:
        raise UsageError("--image is for Docker", "Give either --image or --local.")
    failed = False
    for check in examine(image, local, records, say, stop_on_signals()):
        state = tinted(f"{check.state:<6}", _COLOURS[check.state])
        typer.echo(state + printable(f"{check.name:<15}{check.detail}"))
        if check.remedy:
            typer.echo(" " * 21 + printable(check.remedy))
        failed = failed or check.state == "FAIL"
    sys.exit(HarnessError.exit_code if failed else 0)
