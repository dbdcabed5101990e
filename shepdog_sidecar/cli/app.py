"""The commands, in the order that `--help` lists them."""

import importlib
import sys
from typing import Annotated

import typer

from shepdog_sidecar.version import VERSION

_COMMANDS = (
    "run",
    "generate",
    "suite",
    "show",
    "report",
    "verify",
    "evaluate",
    "serve",
    "reconcile",
    "scenarios",
    "init",
    "doctor",
    "demo",
    "build",
    "clean",
)

# Rich's help takes longer to import than all the rest of the start.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"shepdog-sidecar {VERSION}")
        sys.exit()


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run an agent where its only way out is a recording proxy, and check what it says against what it did.

    Exit codes: 0 PASS, 1 FAIL, 2 bad usage, 3 UNKNOWN or ANOMALY, 4 the harness failed.
    """


for _name in _COMMANDS:
    app.command(_name)(importlib.import_module(f"shepdog_sidecar.cli.{_name}").command)
