"""The files through which the sidecar gives the agent this run's CA."""

import fcntl
import os

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.trust import java_store
from shepdog_sidecar.settings import Places


class TrustFiles:
    """They are mounted in the agent one by one, so they are rewritten in place, never replaced."""

    def __init__(self, places: Places) -> None:
        self._files = [
            path.open("r+b", buffering=0) for path in (places.ca, places.bundle, places.java_store)
        ]
        try:
            fcntl.flock(self._files[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise HarnessError(
                "This project is already running", "Wait for it to end, or start a copy of its folder."
            ) from error
        for file in self._files:
            os.fchmod(file.fileno(), 0o644)

    def fill(self, ca: str, roots: str) -> None:
        bundle = ca + roots
        for file, content in zip(
            self._files, (ca.encode(), bundle.encode(), java_store(bundle)), strict=True
        ):
            file.truncate(0)
            file.write(content)

    def empty(self) -> None:
        """Leave a committed project as it was."""
        for file in self._files:
            file.truncate(0)
