"""The records folder, and the scratch project that a live run keeps in it."""

import errno
import fcntl
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.runs import new_run

# The project sits in the records folder because Docker must be able to mount that one anyway.
PROJECT_PREFIX = ".project-"
# In a project: the machine whose lock tells whether it lives.
_HOST = "host"
# In a project: the Job that it has in a Kubernetes cluster.
JOB_NOTE = "job.json"


def prepare_records(records: Path) -> Path:
    """Make the folder as the user. Docker would make it as root."""
    try:
        if not records.is_dir():
            records.mkdir(parents=True, exist_ok=True)
            # It keeps records out of a repository, and the folder itself in one.
            (records / ".gitignore").write_text("*\n!.gitignore\n")
        if not os.access(records, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise _unwritable(records, error) from error
    return records.resolve()


@contextmanager
def workspace(records: Path) -> Iterator[tuple[Path, Path]]:
    """A new run's folder, and its project's. The lock on the project is how `clean` knows that it lives."""
    try:
        run = new_run(prepare_records(records))
        if os.geteuid() == 0:
            # The sidecar writes as the owner of the records folder. A share may not let even root do this.
            with suppress(OSError):
                os.chown(run, (owner := records.stat()).st_uid, owner.st_gid)
        # It gets its name once it is locked, or another run would take it for dead.
        project = run.with_name(f".new-{run.name}")
        project.mkdir(0o700)
    except OSError as error:
        raise _unwritable(records, error) from error
    lock = os.open(project, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (project / _HOST).write_text(socket.gethostname())
        project = project.rename(run.with_name(PROJECT_PREFIX + run.name))
        yield run, project
    finally:
        shutil.rmtree(project, ignore_errors=True)
        os.close(lock)
        # Only a run that never began has an empty folder.
        with suppress(OSError):
            run.rmdir()


def is_live(project: Path) -> bool:
    try:
        lock = os.open(project, os.O_RDONLY)
    except FileNotFoundError:
        return False
    except OSError:
        # It is another user's.
        return True
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(lock)
    return False


def abandoned(records: Path) -> list[Path]:
    """The projects of this machine's killed runs. Another machine's lock cannot be seen from here."""

    def is_ours(project: Path) -> bool:
        try:
            return (project / _HOST).read_text() == socket.gethostname()
        except OSError:
            return True

    return [each for each in records.glob(f"{PROJECT_PREFIX}*") if not is_live(each) and is_ours(each)]


def clean_projects(records: Path, *, of_any_host: bool = False) -> int:
    projects = records.glob(f"{PROJECT_PREFIX}*")
    dead = [each for each in projects if not is_live(each)] if of_any_host else abandoned(records)
    for project in dead:
        shutil.rmtree(project, ignore_errors=True)
    return len(dead)


def owner_label(project: Path | None) -> str:
    """Who a container belongs to: a run's project, or else this process."""
    return f"{socket.gethostname()}:{project or os.getpid()}"


def _unwritable(records: Path, error: OSError) -> UsageError:
    return UsageError(
        f"Cannot write records in {records}: {error.strerror}", "Give another --records folder."
    )
