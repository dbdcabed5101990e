import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shepdog_sidecar.cli.options import RECORDS, Records
from shepdog_sidecar.cli.report import print_lines


def command(
    run: Annotated[
        Path | None, Argument(metavar="[RUN|FILE]", help="A run's folder or id, or what `serve` wrote.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Leave out nothing of a long timeline.")] = False,
    records: Records = RECORDS,
) -> None:
    """Show a run's verdict and timeline; by default, the latest run's.

    Exit codes: 0 shown, whatever the verdict; 3 the record is broken or has no seal.
    """
    from shepdog_sidecar.report.show import find_record, show

    lines, is_sound = show(find_record(run, records), everything)
    print_lines(lines)
    sys.exit(0 if is_sound else 3)
