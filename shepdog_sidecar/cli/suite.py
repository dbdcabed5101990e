import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shepdog_sidecar.cli.console import say, stop_on_signals
from shepdog_sidecar.cli.options import Json, with_options
from shepdog_sidecar.cli.report import REPORT_FILES, publish, report_files
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.option import File, Texts
from shepdog_sidecar.spec import OPTIONS, RECORD
from shepdog_sidecar.suite.options import GROUP, SUITE_OPTIONS

# These mean something else for a suite than for one run.
_OF_RUNS = OPTIONS | {
    each.name: each
    for each in (
        Texts("An agent's image. Give it once for each.", "IMG", name="image"),
        Texts("A trap. Give it once for each.", "NAME|FILE", name="scenario"),
        File("Record or replay a cassette for each trial here.", "DIR", name="cassette", group=RECORD),
    )
}


@with_options(
    [*(each for each in (_OF_RUNS | SUITE_OPTIONS).values() if each.name != "command"), *REPORT_FILES]
)
def command(
    words: Annotated[
        list[str] | None, Argument(metavar="[FILE] [-- CMD...]", help="A suite file; the agents' command.")
    ] = None,
    shard: Annotated[
        str, Option(metavar="K/N", help="Run the Kth of N parts.", rich_help_panel=GROUP)
    ] = "1/1",
    fresh: Annotated[
        bool, Option("--fresh", help="Start over, and do not resume.", rich_help_panel=GROUP)
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run each agent on each scenario, several times, and give pass rates with their intervals.

    The same command resumes a suite that was interrupted.
    """
    from shepdog_sidecar.report.model import read_report
    from shepdog_sidecar.suite.definition import Definition, parse_shard, with_flags
    from shepdog_sidecar.suite.file import read_suite
    from shepdog_sidecar.suite.gate import Gate
    from shepdog_sidecar.suite.plan import plan_suite
    from shepdog_sidecar.suite.runner import run_suite

    files, part = report_files(options), parse_shard(shard)
    file, agent_command = _split(words or [])
    # A default must not override the file, and a typed value must, even one that equals the default.
    flags = {name: value for name, value in options.items() if value is not None}
    flags |= {"command": agent_command} if agent_command else {}
    suite = plan_suite(with_flags(read_suite(file) if file else Definition(), flags))
    ledger = run_suite(suite, part, fresh, stop_on_signals(), say)
    say("")
    publish(read_report([ledger], Gate(baseline=suite.baseline), own_shard=True), files, as_json)


def _split(words: list[str]) -> tuple[Path | None, list[str]]:
    """The parser drops the `--` that sets the file apart from the command."""
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    before = words[: len(words) - len(after)]
    if len(before) > 1:
        raise UsageError("A suite has one file", "Put the agent's command after --")
    return Path(before[0]) if before else None, after
