import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.cli.options import RECORDS
from shepdog_sidecar.text import printable


def command(
    record: Annotated[
        Path,
        Argument(
            metavar="[RUN|FILE]", help="A run's folder, or a chain alone; or the latest run in a folder."
        ),
    ] = RECORDS,
    head: Annotated[str | None, Option(metavar="HASH", help="A head hash that was kept elsewhere.")] = None,
    allow_open: Annotated[bool, Option("--allow-open", help="Accept a chain that is still growing.")] = False,
    public_key: Annotated[
        Path | None, Option(metavar="FILE", help="Require seals signed by this key.")
    ] = None,
) -> None:
    """Check that a record is whole and unchanged.

    Exit codes: 0 intact; 1 broken, or --head is not in it; 3 intact, but its end is unproven.
    """
    from shepdog_sidecar.evaluate.proof import prove
    from shepdog_sidecar.record.runs import find_run

    found = record if record.is_file() else find_run(record)
    if found.parent == record:
        say(f"Checking only the latest run, {found}")
    proof = prove(found, head, allow_open, public_key)
    typer.echo(printable(proof.message))
    sys.exit(proof.exit_code)
