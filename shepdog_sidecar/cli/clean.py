from typing import Annotated

from typer import Option

from shepdog_sidecar.cli.console import say
from shepdog_sidecar.cli.options import RECORDS, Records
from shepdog_sidecar.errors import HarnessError


def command(
    records: Records = RECORDS,
    everything: Annotated[bool, Option("--all", help="Take live runs, and other hosts' runs, too.")] = False,
    images: Annotated[bool, Option("--images", help="Remove our images as well.")] = False,
) -> None:
    """Remove what killed runs left. Records are kept."""
    from shepdog_sidecar.runtime.docker import engine
    from shepdog_sidecar.runtime.docker.clean import clean_engine, clean_images
    from shepdog_sidecar.runtime.orphans import end_jobs
    from shepdog_sidecar.runtime.workspace import clean_projects

    if engine.answers():
        with engine.engine() as client:
            say(f"Removed {clean_engine(client, everything)} containers and volumes.")
            if images:
                say(f"Removed {clean_images(client)} images.")
    else:
        say("No Docker engine answers, so only scratch folders are looked for.")
    try:
        if jobs := end_jobs(records):
            say(f"Removed {jobs} Jobs from the cluster.")
    except HarnessError as error:
        say(f"The Jobs of killed runs are left to remove themselves. {error}")
    if projects := clean_projects(records, of_any_host=True):
        say(f"Removed {projects} scratch folders from {records}.")
