"""The commands, in the order that `--help` lists them."""

import importlib
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.spec import GROUPS
from shepdog_sidecar.version import VERSION

_COMMANDS = (
    "explore",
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


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"shepdog-sidecar {VERSION}")
        sys.exit()


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run an agent where its only way out is a recording proxy, and check what it says against what it did.

    Exit codes: 0 PASS, 1 FAIL, 2 bad usage, 3 UNKNOWN or ANOMALY, 4 the harness failed.
    """


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Typer groups options only with Rich."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if not (row := parameter.get_help_record(ctx)):
                continue
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar or row[0], row[1]))
            else:
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or "Options", []).append(row)
        for heading in [*(each for each in sections if each not in GROUPS), *GROUPS]:
            if rows := sections.get(heading):
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except OSError as error:
            # Left to typer, any broken pipe would exit 1.
            raise HarnessError(str(error), "Check the path, its permissions and the disk.") from error


def build_app(names: Iterable[str] = _COMMANDS, *, only_to_list: bool = False) -> typer.Typer:
    # Rich's help takes longer to import than all the rest of the start.
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in names:
        command = importlib.import_module(f"shepdog_sidecar.cli.{name}").command
        app.command(name, cls=_Command, help=command.__doc__)((lambda: None) if only_to_list else command)
    return app


# The parser's own UsageError, which each release of typer keeps in another module.
_ParserError: Any = typer.BadParameter.__base__


def run_app() -> int:
    """Returns the exit code."""
    # A command that is named starts without the others, and the list of them needs no options.
    named = [word for word in sys.argv[1:2] if word in _COMMANDS]
    app = build_app(named or _COMMANDS, only_to_list=sys.argv[1:] in (["--help"], ["--version"]))
    try:
        return int(app(standalone_mode=False) or 0)
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        raise
    except _ParserError as error:
        if not sys.argv[1:]:
            error.show()
            return UsageError.exit_code
        command = " ".join(["shepdog-sidecar", *named])
        raise UsageError(error.format_message(), f"See `{command} --help`.") from error
