"""Ending the Jobs of a command that was killed. Their records are brought home first."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.cache import locked
from shepdog_sidecar.runtime.interface import Bundle, Output
from shepdog_sidecar.runtime.kubernetes import job as jobs
from shepdog_sidecar.runtime.kubernetes.api import Api
from shepdog_sidecar.runtime.kubernetes.launch import bring_home
from shepdog_sidecar.runtime.kubernetes.line import Line
from shepdog_sidecar.runtime.kubernetes.pods import Pod, Watch
from shepdog_sidecar.runtime.workspace import JOB_NOTE, PROJECT_PREFIX

_AT_A_TIME = 64


# A killed command's watchdog may be at the same work.
@locked("clean-kubernetes")
def clean_cluster(projects: list[Path]) -> int:
    """Returns how many Jobs went. Each is looked for in the cluster that its own command used."""
    by_command: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for project in projects:
        # A note that was cut short had no Job yet.
        with suppress(OSError, ValueError):
            note = jobs.read_note(project)
            where = note["command"], note["files"], note["namespace"], note["context"]
            by_command[where][note["job"]] = project
    for (command, *place), found in by_command.items():
        api = Api(*place)
        watch = Watch(api, command)
        with ExitStack() as watched, ThreadPoolExecutor(_AT_A_TIME) as pool:
            pods = [watched.enter_context(watch.of(name)) for name in found]
            watch.start()
            list(pool.map(partial(_end, api), found, pods, found.values()))
    return sum(map(len, by_command.values()))


def _end(api: Api, name: str, pod: Pod, project: Path) -> None:
    run = project.with_name(project.name.removeprefix(PROJECT_PREFIX))
    if pod.state("evaluator", "running"):
        line = Line(api, pod, Bundle(run, project, Output()), may_start=False)
        with closing(line), suppress(HarnessError):
            bring_home(line, line.follow(), pod, run)
    jobs.remove(api, name, pod)
    (project / JOB_NOTE).unlink(missing_ok=True)
    # Only a run that never began has an empty folder.
    with suppress(OSError):
        run.rmdir()
