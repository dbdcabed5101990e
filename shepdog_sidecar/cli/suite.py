import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from shepdog_sidecar.cli.console import say, stop_on_signals
from shepdog_sidecar.cli.options import Json, Local, Many, with_run_options
from shepdog_sidecar.cli.report import MinPassRate, publish, report_files, with_report_files
from shepdog_sidecar.errors import UsageError


@with_report_files
@with_run_options("command", "image", "scenario", "seed", "cassette")
def command(
    context: Context,
    words: Annotated[
        Many, Argument(metavar="[FILE] [-- CMD...]", help="A suite file; the agents' command.")
    ] = None,
    image: Annotated[Many, Option(metavar="IMG", help="An agent's image. Give it once for each.")] = None,
    local: Local = False,
    scenario: Annotated[Many, Option(metavar="NAME|FILE", help="A trap. Give it once for each.")] = None,
    repeat: Annotated[int | None, Option(metavar="N", help="Trials of each pairing. [default: 1]")] = None,
    jobs: Annotated[int | None, Option("--jobs", "-j", metavar="N", help="Trials at a time.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Derive each trial's seed from this.")] = None,
    min_pass_rate: MinPassRate = None,
    shard: Annotated[str, Option(metavar="K/N", help="Run the Kth of N parts.")] = "1/1",
    fresh: Annotated[bool, Option("--fresh", help="Start over, and do not resume.")] = False,
    cassette: Annotated[
        Path | None, Option(metavar="DIR", help="Record or replay a cassette for each trial here.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run each agent on each scenario, several times, and give pass rates with their intervals.

    The same command resumes a suite that was interrupted.
    """
    from shepdog_sidecar.report.model import read_report
    from shepdog_sidecar.suite.definition import Definition, parse_shard, with_flags
    from shepdog_sidecar.suite.file import read_suite
    from shepdog_sidecar.suite.plan import plan_suite
    from shepdog_sidecar.suite.runner import run_suite

    files, part = report_files(options), parse_shard(shard)
    file, agent_command = _split(words or [])
    given = {**options, "image": image, "local": local, "scenario": scenario, "cassette": cassette}
    given |= {"repeat": repeat, "jobs": jobs, "seed": seed, "min_pass_rate": min_pass_rate}
    # A default must not override the file, and a typed value must, even one that equals the default.
    flags = {name: value for name, value in given.items() if _is_typed(context, name)}
    flags |= {"command": agent_command} if agent_command else {}
    suite = plan_suite(with_flags(read_suite(file) if file else Definition(), flags))
    ledger = run_suite(suite, part, fresh, stop_on_signals(), say)
    say("")
    publish(read_report([ledger], own_shard=True), files, as_json)


def _is_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _split(words: list[str]) -> tuple[Path | None, list[str]]:
    """The parser drops the `--` that sets the file apart from the command."""
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    before = words[: len(words) - len(after)]
    if len(before) > 1:
        raise UsageError("A suite has one file", "Put the agent's command after --")
    return Path(before[0]) if before else None, after
