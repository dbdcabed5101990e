"""The files through which the sidecar gives the agent this run's CA."""

import fcntl
import os
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import nss_roots, trust
from shepdog_sidecar.settings import NSS_MODULE, Places


class TrustFiles:
    """They are mounted in the agent one by one, so they are rewritten in place, never replaced."""

    def __init__(self, places: Places) -> None:
        paths = [places.ca, places.bundle, places.java_store]
        # Named only where the agent has a use for it.
        self._nss_module = Path(module).read_bytes() if (module := os.environ.get(NSS_MODULE)) else None
        paths += [places.nss_store] if self._nss_module else []
        self._files = [path.open("r+b", buffering=0) for path in paths]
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
        certificates = trust.certificates(bundle)
        contents = [ca.encode(), bundle.encode(), trust.java_store(certificates)]
        contents += [nss_roots.filled(self._nss_module, certificates)] if self._nss_module else []
        for file, content in zip(self._files, contents, strict=True):
            file.truncate(0)
            file.write(content)

    def empty(self) -> None:
        """Leave a committed project as it was."""
        for file in self._files:
            file.truncate(0)
