import json
from pathlib import Path
from typing import Annotated

from typer import Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.cli.options import RECORDS, Json, Records
from shepdog_sidecar.errors import UsageError


def command(
    source: Annotated[
        Path | None,
        Option("--from", metavar="RUN|FILE", help="A run, or what `serve` wrote. [default: the latest run]"),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the scenario.")] = Path("scenario.yaml"),
    force: Annotated[bool, Option("--force", help="Write over that file.")] = False,
    records: Records = RECORDS,
    as_json: Json = False,
) -> None:
    """Draft a scenario and a least allow-list from what a run really did.

    It prints the command that runs the agent with both.
    """
    from shepdog_sidecar.draft.draft import draft
    from shepdog_sidecar.report.show import find_record

    found = draft(find_record(source, records), out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w" if force else "x", encoding="utf-8") as file:
            file.write(found.scenario)
    except OSError as error:
        remedy = "Give another --out, or add --force." if out.is_file() else "Give another --out."
        raise UsageError(f"Cannot write {out}: {error.strerror}", remedy) from error
    for note in found.notes:
        say(note)
    say(f"Wrote {out}. This runs the agent with it, and lets through only what that run reached:")
    if as_json:
        print(json.dumps({"scenario": str(out), "allow": found.allow, "command": found.command}, indent=2))
    else:
        print(found.command)
