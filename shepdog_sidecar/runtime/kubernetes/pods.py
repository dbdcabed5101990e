"""One watch for all of a command's Pods, and what each Pod's status says."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.kubernetes.api import BREAKS, Api, Json

# On each Job and Pod. The values are the command's own random name, and the Job's.
COMMAND_LABEL, JOB_LABEL = "shepdog-sidecar/command", "shepdog-sidecar/job"
_PAUSE_SECONDS = 0.5
_PAGE = 200


class Pod:
    """A Job's first Pod, as it was last seen. A second one is never given its inputs."""

    def __init__(self) -> None:
        self.seen: Json = {}
        self.is_gone = False
        self._changed = threading.Condition()

    @property
    def name(self) -> str:
        return str(self.seen["metadata"]["name"])

    @property
    def status(self) -> Json:
        return self.seen.get("status") or {}

    def update(self, seen: Json, *, is_gone: bool) -> None:
        with self._changed:
            if not self.seen or seen["metadata"]["uid"] == self.seen["metadata"]["uid"]:
                seen["metadata"].pop("managedFields", None)
                self.seen, self.is_gone = seen, is_gone
                self._changed.notify_all()

    def wait(self, until: Callable[[], object], seconds: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(until, seconds))

    def containers(self) -> dict[str, Json]:
        listed = (*self.status.get("initContainerStatuses", ()), *self.status.get("containerStatuses", ()))
        return {each["name"]: each for each in listed}

    def state(self, container: str, which: str) -> Json | None:
        """`which` is waiting, running or terminated."""
        found: Json | None = self.containers().get(container, {}).get("state", {}).get(which)
        return found

    def condition(self, kind: str, status: str) -> Json | None:
        found = (each for each in self.status.get("conditions", ()) if each["type"] == kind)
        return next((each for each in found if each["status"] == status), None)

    @property
    def disruption(self) -> str | None:
        """What the cluster has done to it, if anything."""
        if why := self.condition("DisruptionTarget", "True"):
            return f"was evicted ({why.get('message') or why.get('reason')})"
        if self.status.get("phase") == "Failed" and (reason := self.status.get("reason")):
            return f"was ended by its node ({reason}: {self.status.get('message', '').strip()})"
        if self.is_gone or self.seen.get("metadata", {}).get("deletionTimestamp"):
            return "was deleted"
        return None


class Watch:
    def __init__(self, api: Api, command: str) -> None:
        self._api = api
        self._selector = f"{COMMAND_LABEL}={command}"
        self._pods: dict[str, Pod] = {}
        # Set for as long as the Pods cannot be watched.
        self.failure: HarnessError | None = None

    def start(self) -> None:
        threading.Thread(target=self._follow, args=(self._list(),), daemon=True).start()

    @contextmanager
    def of(self, job: str) -> Iterator[Pod]:
        """Entered before the Job is made, or before `start`."""
        self._pods[job] = Pod()
        try:
            yield self._pods[job]
        finally:
            del self._pods[job]

    def _note(self, seen: Json, *, is_gone: bool = False) -> None:
        if pod := self._pods.get(seen["metadata"].get("labels", {}).get(JOB_LABEL)):
            pod.update(seen, is_gone=is_gone)

    def _list(self) -> str:
        present: set[str] = set()
        page: Json = {}
        while True:
            found = self._api.call("GET", "pods", labelSelector=self._selector, limit=_PAGE, **page)
            for each in found["items"]:
                present.add(each["metadata"]["uid"])
                self._note(each)
            if not (more := found["metadata"].get("continue")):
                break
            page = {"continue": more}
        for pod in [*self._pods.values()]:
            if pod.seen and pod.seen["metadata"]["uid"] not in present:
                pod.update(pod.seen, is_gone=True)
        return str(found["metadata"]["resourceVersion"])

    def _follow(self, version: str | None) -> None:
        while True:
            try:
                version = self._events(version or self._list())
            except HarnessError as error:
                # The server no longer has the changes since that version.
                self.failure = None if getattr(error, "status", 0) == 410 else error
                version = None
            time.sleep(_PAUSE_SECONDS if not self.failure else 10 * _PAUSE_SECONDS)

    def _events(self, version: str) -> str | None:
        """The version from which to go on, or None where the Pods must be listed again."""
        self.failure = None
        with suppress(*BREAKS, ValueError):
            for event in self._api.watch("pods", labelSelector=self._selector, resourceVersion=version):
                if event["type"] == "ERROR":
                    return None
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._note(event["object"], is_gone=event["type"] == "DELETED")
            return version
        return None
