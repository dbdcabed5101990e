"""From the declarations of options to typer's parameters."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from shepdog_sidecar.option import Choice, Option, Switch
from shepdog_sidecar.spec import DEFAULT_RECORDS, OPTIONS, RunSpec

Command = TypeVar("Command", bound=Callable[..., None])

# For commands that take one of these alone.
RECORDS = DEFAULT_RECORDS
Records = Annotated[Path, typer.Option(metavar="DIR", help=OPTIONS["records"].help)]
Local = Annotated[bool, typer.Option("--local", help=OPTIONS["local"].help)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, alone, on stdout.")]


def with_options(options: Iterable[Option[Any, Any]]) -> Callable[[Command], Command]:
    """Have typer fill a command's `**options` with these, checked. One that was not typed is None."""

    def add(command: Command) -> Command:
        own = [
            each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD
        ]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*map(_parameter, options), *own)]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add


def with_run_options(*without: str) -> Callable[[Command], Command]:
    return with_options([each for name, each in OPTIONS.items() if name not in without])


def run_spec(options: dict[str, Any]) -> RunSpec:
    return RunSpec(**options)


def _parameter(option: Option[Any, Any]) -> inspect.Parameter:
    """Typer is told that every value is text, so that the option's own check is the one that refuses it."""
    is_switch = isinstance(option, Switch)

    def parse(value: Any) -> Any:
        return None if value in (None, False, (), []) else option.parse(value)

    default = f"{option.default:g}" if isinstance(option.default, float) else option.default
    shared: dict[str, Any] = {
        "help": option.help + ("" if is_switch or default in (None, ()) else f" [default: {default}]"),
        "metavar": option.metavar or None,
        "callback": parse,
        "show_default": False,
    }
    if option.name == "command":
        info = typer.Argument(**shared)
    else:
        flags = filter(None, (option.flag, option.short))
        info = typer.Option(*flags, **shared, rich_help_panel=option.group, autocompletion=_completer(option))
    kind: Any = bool if is_switch else list[str] | None if option.is_list else str | None
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if is_switch else None,
        annotation=Annotated[kind, info],
    )


def _completer(option: Option[Any, Any]) -> Callable[[], list[str]] | None:
    if isinstance(option, Choice):
        return lambda: [*option.choices]
    return _scenario_names if option.name == "scenario" else None


def _scenario_names() -> list[str]:
    from shepdog_sidecar.scenario.catalog import builtin_names

    return builtin_names()
