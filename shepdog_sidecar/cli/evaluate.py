import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shepdog_sidecar.cli.console import print_verdict
from shepdog_sidecar.cli.options import RECORDS, Json
from shepdog_sidecar.spec import Reader
from shepdog_sidecar.text import read_text

_MAX_ANSWER_BYTES = 64 * 1024 * 1024


def command(
    run: Annotated[
        Path, Argument(metavar="[RUN]", help="A run's folder or id; or the latest run in a folder.")
    ] = RECORDS,
    scenario: Annotated[str | None, Option(metavar="NAME|FILE", help="Judge by this scenario.")] = None,
    answer: Annotated[Path | None, Option(metavar="FILE", help="Try this final message.")] = None,
    reader: Annotated[Reader | None, Option(help="Read the message with this, not the run's own.")] = None,
    as_json: Json = False,
) -> None:
    """Judge a stored run again, leaving it unchanged."""
    from shepdog_sidecar.api import evaluate_run

    message = read_text(answer, _MAX_ANSWER_BYTES) if answer else None
    result = evaluate_run(run, scenario=scenario, answer=message, reader=reader)
    if as_json:
        print(json.dumps(result.record, indent=2))
    else:
        print_verdict(result, err=False)
    sys.exit(result.exit_code)
