import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shepdog_sidecar.cli.options import Json


def command(
    record: Annotated[Path, Argument(metavar="RUN|FILE", help="A run's folder, or a chain alone.")],
    trace: Annotated[Path, Option(metavar="FILE", help="JSON Lines of calls, or OTLP JSON.")],
    caller: Annotated[str | None, Option(metavar="NAME", help="Only this caller's lines.")] = None,
    as_json: Json = False,
) -> None:
    """Compare an agent's own trace with the wire."""
    from shepdog_sidecar.reconcile import reconcile
    from shepdog_sidecar.record.runs import find_run

    found = reconcile(record if record.is_file() else find_run(record), trace, caller)
    print(json.dumps(found.as_json(), indent=2) if as_json else "\n".join(found.lines()))
    sys.exit(found.exit_code)
