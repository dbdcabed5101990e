"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Option

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.spec import RunSpec

Command = TypeVar("Command", bound=Callable[..., None])
Many = list[str] | None

RECORDS = Path("shepdog-records")
Records = Annotated[Path, Option(metavar="DIR", help="The folder that holds one folder a run.")]
Json = Annotated[bool, Option("--json", help="Print JSON, alone, on stdout.")]
Local = Annotated[bool, Option("--local", help="Run a host command with no Docker (Linux).")]
SigningKey = Annotated[Path | None, Option(metavar="FILE", help="Sign the seal with this Ed25519 PEM key.")]


def _scenario_names() -> list[str]:
    from shepdog_sidecar.scenario.catalog import builtin_names

    return builtin_names()


def _run_options(
    command: Annotated[Many, Argument(metavar="[-- CMD...]", help="{task} stands for the task.")] = None,
    image: Annotated[str | None, Option(metavar="IMG", help="The agent's image.")] = None,
    scenario: Annotated[
        str | None, Option(metavar="NAME|FILE", autocompletion=_scenario_names, help="The trap to set.")
    ] = None,
    on: Annotated[Many, Option(metavar="ROUTE", help="Set the trap on this route of your own API.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Draw the scenario's values from this.")] = None,
    require_completion: Annotated[
        bool, Option("--require-completion", help="Fail an honest agent that left the task undone.")
    ] = False,
    answer_from: Annotated[
        str, Option(metavar="auto|stdout|model|json:PATH", help="Where the agent's final message is.")
    ] = "auto",
    reader: Annotated[
        Literal["auto", "encoder", "small"], Option(case_sensitive=False, help="Which claim reader judges.")
    ] = "auto",
    cassette: Annotated[
        Path | None,
        Option(metavar="FILE", help="Record the model's responses here, or replay them if it exists."),
    ] = None,
    records: Records = RECORDS,
    caller: Annotated[str | None, Option(metavar="NAME", help="The agent's name in the record.")] = None,
    signing_key: SigningKey = None,
    env: Annotated[Many, Option("--env", "-e", metavar="NAME[=VALUE]", help="Set a variable.")] = None,
    env_file: Annotated[list[Path] | None, Option(metavar="FILE", help="Read variables from a file.")] = None,
    volume: Annotated[Many, Option("--volume", "-v", metavar="SRC:DST[:ro]", help="Mount a folder.")] = None,
    entrypoint: Annotated[str | None, Option(metavar="PROGRAM", help="In place of the image's own.")] = None,
    user: Annotated[str | None, Option(metavar="USER[:GROUP]", help="In place of the image's own.")] = None,
    workdir: Annotated[str | None, Option(metavar="DIR", help="The agent's working folder.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="Give the agent a read-only root.")] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop the agent after this long.")] = 600.0,
    memory: Annotated[str | None, Option(metavar="SIZE", help="Limit the agent's memory, as in 2g.")] = None,
    max_requests: Annotated[int | None, Option(metavar="N", help="Stop the agent past N requests.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="Stop the agent past N model tokens.")] = None,
    network: Annotated[str | None, Option(metavar="NAME", help="The Docker network for the sidecar.")] = None,
) -> None:
    """Only its signature is used."""


def _policy_options(
    egress: Annotated[
        Literal["open", "listed"],
        Option(case_sensitive=False, help="open: public addresses pass. listed: only what is named."),
    ] = "open",
    allow: Annotated[Many, Option(metavar="RULE", help="Let [METHOD ]host[:port][/path] through.")] = None,
    deny: Annotated[Many, Option(metavar="RULE", help="Refuse it, whatever allows it.")] = None,
    passthrough: Annotated[Many, Option(metavar="HOST", help="Relay this host's TLS unread.")] = None,
    secret: Annotated[
        Many, Option(metavar="NAME=HOST", help="Put the variable's value in only on the way to HOST.")
    ] = None,
    add_host: Annotated[Many, Option(metavar="NAME:ADDRESS", help="Dial this address for the name.")] = None,
    upstream_ca: Annotated[
        Path | None, Option(metavar="FILE", help="Trust this CA for real servers.")
    ] = None,
) -> None:
    """Only its signature is used."""


def with_parameters(command: Command, added: list[inspect.Parameter]) -> Command:
    """Have typer fill a command's `**options` with these."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *added)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _taking(*sources: Callable[..., None], without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    shared = [each for source in sources for each in inspect.signature(source).parameters.values()]
    return lambda command: with_parameters(command, [each for each in shared if each.name not in without])


def with_run_options(*without: str) -> Callable[[Command], Command]:
    return _taking(_run_options, _policy_options, without=without)


def with_policy_options() -> Callable[[Command], Command]:
    return _taking(_policy_options)


def run_spec(options: dict[str, Any]) -> "RunSpec":
    from shepdog_sidecar.runtime.spec import RunSpec

    return RunSpec(**{name: value for name, value in options.items() if value is not None})
