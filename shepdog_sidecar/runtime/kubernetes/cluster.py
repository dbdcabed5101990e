"""What all of a command's runs share: the connection, the one watch, and the guard against a kill."""

import math
import resource
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from shepdog_sidecar.runtime.kubernetes.api import Api, kubeconfig
from shepdog_sidecar.runtime.kubernetes.pods import Pod, Watch
from shepdog_sidecar.runtime.orphans import watchdog

_EVENTS_SECONDS = 2.0
_OPEN_FILES = 10_000
_connecting = threading.Lock()


class Cluster:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.command = secrets.token_hex(6)
        self.watch = Watch(api, self.command)
        self.watch.start()
        # When a trial of ours last held a share of the quota, and of a node. It will give those up.
        self.held_quota = self.held_node = -math.inf
        self._lock = threading.Lock()
        self._guards: dict[Path, ExitStack] = {}
        self._guarded: Counter[Path] = Counter()
        self._events_lock = threading.Lock()
        self._events: dict[str, str] = {}
        self._events_due = 0.0

    @contextmanager
    def guarded(self, records: Path) -> Iterator[None]:
        """One watchdog serves all the runs in a folder, since they may be hundreds."""
        with self._lock:
            if records not in self._guards:
                (guard := ExitStack()).enter_context(watchdog(records, on_engine=False))
                self._guards[records] = guard
            self._guarded[records] += 1
        try:
            yield
        finally:
            with self._lock:
                self._guarded[records] -= 1
                if not self._guarded[records]:
                    self._guards.pop(records).close()

    def note_room(self, pod: Pod) -> None:
        self.held_quota = time.monotonic()
        if pod.seen["spec"].get("nodeName"):
            self.held_node = self.held_quota

    def why_no_pod(self, job: str) -> str | None:
        """What the Job's controller was told. All who ask in the same moment share one call."""
        with self._events_lock:
            if time.monotonic() >= self._events_due:
                found = self.api.call(
                    "GET", "events", fieldSelector="reason=FailedCreate,involvedObject.kind=Job"
                )
                self._events = {each["involvedObject"]["name"]: each["message"] for each in found["items"]}
                self._events_due = time.monotonic() + _EVENTS_SECONDS
            return self._events.get(job)


def connect(namespace: str | None) -> Cluster:
    with _connecting:
        return _connect(kubeconfig(), namespace)


@cache
def _connect(files: str, namespace: str | None) -> Cluster:
    # Each live trial holds a connection and a few files, and a shell's usual limit is 256 or 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return Cluster(Api(files, namespace))
