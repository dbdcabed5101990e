"""Runs whose command was killed. Run as a script, `orphans RECORDS [engine]`, it ends them."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.workspace import JOB_NOTE, abandoned, clean_projects


def clear_up(records: Path, *, on_engine: bool) -> None:
    """End the runs in this folder whose command was killed, and remove what they left."""
    if on_engine:
        from shepdog_sidecar.runtime.docker import clean, engine

        with engine.engine() as client:
            clean.clean_engine(client, False, only=records)
    try:
        end_jobs(records)
    finally:
        # A Job that cannot be reached removes itself.
        clean_projects(records)


def end_jobs(records: Path) -> int:
    """Those that this folder's killed runs have in a cluster. Returns how many."""
    if not (projects := [each for each in abandoned(records) if (each / JOB_NOTE).exists()]):
        return 0
    from shepdog_sidecar.runtime.kubernetes.clean import clean_cluster

    return clean_cluster(projects)


def clear_up_in_passing(records: Path) -> None:
    """Before a run. It costs nothing where nothing is left, and is no reason for that run to fail."""
    if left := abandoned(records):
        with suppress(HarnessError):
            clear_up(records, on_engine=any((each / "compose.yaml").exists() for each in left))


@contextmanager
def watchdog(records: Path, *, on_engine: bool = True) -> Iterator[None]:
    """Containers would outlive a killed command. A shell waits for our pipe to break, and then clears up."""
    script = 'read -r all_is_well || exec "$@"'
    command = [
        "/bin/sh",
        "-c",
        script,
        "shepdog-watchdog",
        sys.executable,
        "-P",
        "-m",
        __name__,
        str(records),
        *["engine"] * on_engine,
    ]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")


if __name__ == "__main__":
    clear_up(Path(sys.argv[1]), on_engine="engine" in sys.argv[2:])
