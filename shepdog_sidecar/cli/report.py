import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from shepdog_sidecar.cli.console import tinted
from shepdog_sidecar.cli.options import RECORDS, Json, with_options
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.option import File
from shepdog_sidecar.report import formats
from shepdog_sidecar.suite.options import BASELINE, MAX_UNKNOWN, MIN_PASS_RATE
from shepdog_sidecar.text import COLOURS

if TYPE_CHECKING:
    from shepdog_sidecar.explore.results import Exploration
    from shepdog_sidecar.report.model import Report

# JSON goes to stdout, as it does for every other command.
_TO_FILES = [name for name in formats.names() if name != "json"]
REPORT_FILES = [
    File(f"Write the {name} report here.", "FILE", name=name, group="Reports") for name in _TO_FILES
]


def report_files(options: dict[str, Any]) -> dict[str, Path]:
    """Take the formats' options out. A path that cannot be written is found before any work is done."""
    files = {name: path for name in _TO_FILES if (path := options.pop(name))}
    for name, path in files.items():
        nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
        if not os.access(nearest, os.W_OK) or nearest.is_dir() == (nearest == path):
            raise UsageError(f"Cannot write {path}", f"Give --{name} a file in a folder that you can write.")
    return files


def print_lines(lines: list[str], *, err: bool = False) -> None:
    for line in lines:
        word = line.partition(" ")[0]
        if word in COLOURS:
            line = tinted(word, COLOURS[word]) + line.removeprefix(word)
        typer.echo(tinted(line, "cyan") if word == ">" else line, err=err)


def publish(report: "Report", files: dict[str, Path], as_json: bool) -> None:
    from shepdog_sidecar.report.table import table_lines

    _write(lambda name: formats.render(name, report), table_lines(report), files, as_json)
    sys.exit(report.exit_code)


def publish_exploration(found: "Exploration", files: dict[str, Path], as_json: bool) -> None:
    from shepdog_sidecar.explore.formats import render, terminal

    _write(lambda name: render(name, found), terminal.lines(found), files, as_json)
    sys.exit(found.exit_code)


def _write(render: Callable[[str], str], lines: list[str], files: dict[str, Path], as_json: bool) -> None:
    for name, path in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(name), "utf-8")
    print_lines(lines, err=as_json)
    if as_json:
        print(render("json"), end="")


@with_options(
    [replace(MIN_PASS_RATE, default=None), replace(MAX_UNKNOWN, default=None), BASELINE, *REPORT_FILES]
)
def command(
    folders: Annotated[
        list[Path] | None, Argument(metavar="[DIR]...", help="Records folders, runs or suite ledgers.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Verify many runs, join shards, and give rates by agent and scenario.

    It exits as `suite` or `explore` does, so it can be the gate.
    """
    from shepdog_sidecar.report.model import read_report
    from shepdog_sidecar.suite.baseline import read_baseline
    from shepdog_sidecar.suite.collect import exploration_in
    from shepdog_sidecar.suite.gate import Gate

    files = report_files(options)
    if ledgers := exploration_in(folders or [RECORDS]):
        from shepdog_sidecar.explore import findings, results

        known = findings.read_baseline(options["baseline"]) if options["baseline"] else None
        publish_exploration(results.read_exploration(ledgers, known, options["max_unknown"]), files, as_json)
    baseline = read_baseline(options["baseline"]) if options["baseline"] else None
    gate = Gate(options["min_pass_rate"], options["max_unknown"], baseline)
    publish(read_report(folders or [RECORDS], gate), files, as_json)
