"""What is worked out once and kept for later runs. All of it can be made again."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shepdog_sidecar.errors import HarnessError


def cache_folder() -> Path:
    """The user's own cache, or a private folder in /tmp for a user with no home."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (
        Path(base, "shepdog-sidecar"),
        Path(tempfile.gettempdir(), f"shepdog-cache-{os.getuid()}"),
    ):
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        if folder.lstat().st_uid == os.getuid():
            return folder
    raise HarnessError("There is no folder for the cache", "Set XDG_CACHE_HOME to one that you can write.")


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Runs that start together wait here while the first of them does the work."""
    with (cache_folder() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = cache_folder() / name
    if not path.exists():
        with locked(name):
            if not path.exists():
                make(draft := path.with_name(f"{name}.draft"))
                draft.rename(path)
    return path
