import sys
from typing import Annotated, Any

import typer
from typer import Option

from shepdog_sidecar.cli.console import say, stop_on_signals, tinted
from shepdog_sidecar.cli.options import RECORDS, Local, Records, with_options
from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.spec import OPTIONS, RunSpec
from shepdog_sidecar.text import printable

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": "white"}


@with_options([OPTIONS[name] for name in ("kubernetes", "namespace", "sidecar_image")])
def command(
    image: Annotated[str | None, Option(metavar="IMG", help="List this image's trust stores too.")] = None,
    local: Local = False,
    records: Records = RECORDS,
    **cluster: Any,
) -> None:
    """Check this machine or a cluster, and try the ways out of a real pen.

    Every probe is aimed at a canary that is started for the purpose, and at nothing else.
    """
    from shepdog_sidecar.doctor.checks import examine

    if image and local:
        raise UsageError("--image is for Docker", "Give either --image or --local.")
    if local and cluster["kubernetes"]:
        raise UsageError("--local does not work with --kubernetes", "Give one of them.")
    spec = RunSpec(image, local=local, records=records, **cluster)
    spec.check_needs()
    failed = False
    for check in examine(spec, say, stop_on_signals()):
        state = tinted(f"{check.state:<6}", _COLOURS[check.state])
        typer.echo(state + printable(f"{check.name:<15}{check.detail}"))
        if check.remedy:
            typer.echo(" " * 21 + printable(check.remedy))
        failed = failed or check.state == "FAIL"
    sys.exit(HarnessError.exit_code if failed else 0)
