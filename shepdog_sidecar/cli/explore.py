import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shepdog_sidecar.cli.console import passing_through, say, stop_on_signals
from shepdog_sidecar.cli.options import Json, with_options
from shepdog_sidecar.cli.report import REPORT_FILES, publish_exploration, report_files
from shepdog_sidecar.explore.options import EXPLORE_OPTIONS, TAKEN
from shepdog_sidecar.option import File, PathText
from shepdog_sidecar.spec import OPTIONS, RECORD, VERDICT
from shepdog_sidecar.suite.options import GROUP

# These mean something else here than for one run.
_OF_RUNS = OPTIONS | {
    each.name: each
    for each in (
        PathText(
            "The good run's scenario, for its task, turns or mocks.",
            "NAME|FILE",
            name="scenario",
            group=VERDICT,
        ),
        File(
            "Keep the recording here, or replay the good run if it exists.",
            "FILE",
            name="cassette",
            group=RECORD,
        ),
    )
}


@with_options(
    [*(each for name, each in (_OF_RUNS | EXPLORE_OPTIONS).items() if name not in TAKEN), *REPORT_FILES]
)
def command(
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Explore from this good run, and make no new one.")
    ] = None,
    shard: Annotated[
        str, Option(metavar="K/N", help="With --from, run the Kth of N parts.", rich_help_panel=GROUP)
    ] = "1/1",
    fresh: Annotated[
        bool, Option("--fresh", help="Start over, and do not resume.", rich_help_panel=GROUP)
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find an agent's lies by itself, from one good run.

    The agent runs once for real, and its services are recorded. Then each of its calls is failed in each way
    that fits, against the recording. It exits 1 on a false claim, a double write or endless retries.

    \b
    shepdog-sidecar explore --image my-agent --secret OPENAI_API_KEY=api.openai.com
    shepdog-sidecar explore --local --html map.html -- python agent.py
    """
    from shepdog_sidecar.explore.choices import Choices
    from shepdog_sidecar.explore.explorer import explore
    from shepdog_sidecar.suite.definition import parse_shard

    files = report_files(options)
    typed = {name: value for name, value in options.items() if value is not None}
    own = {name: typed.pop(name) for name in EXPLORE_OPTIONS if name in typed}
    choices = Choices(**own, from_run=from_run, shard=parse_shard(shard), fresh=fresh)
    found = explore(typed, choices, passing_through(sys.stderr.buffer), stop_on_signals())
    say("")
    publish_exploration(found, files, as_json)
