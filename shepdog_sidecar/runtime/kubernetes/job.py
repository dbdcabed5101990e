"""One Job's life in the cluster: made, waited for, and removed."""

import base64
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.interface import Bundle
from shepdog_sidecar.runtime.kubernetes import remedies
from shepdog_sidecar.runtime.kubernetes.api import Api, Json, Refused
from shepdog_sidecar.runtime.kubernetes.cluster import Cluster
from shepdog_sidecar.runtime.kubernetes.manifest import GRACE_SECONDS, PULL_SECONDS, QUEUE_SECONDS
from shepdog_sidecar.runtime.kubernetes.pods import COMMAND_LABEL, JOB_LABEL, Pod
from shepdog_sidecar.runtime.workspace import JOB_NOTE
from shepdog_sidecar.text import shown

_TICK_SECONDS = 0.25
# Until a Pod is taken to be late, and its events are read.
_LATE_SECONDS = 2.0
# A Job's controller waits up to a minute before it asks a quota again. A new node takes longer.
_QUOTA_SECONDS, _NODE_SECONDS = 90.0, 300.0
# A quota takes a moment to learn that a Pod has gone.
_RECOUNT_SECONDS = 8.0
# For a fault that the kubelet tries again, such as a busy registry.
_RETRY_SECONDS = 90.0
_NO_IMAGE = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_ON_ITS_WAY = {"ContainerCreating", "PodInitializing"}


class NoImage(HarnessError):
    pass


class Job:
    def __init__(self, cluster: Cluster, manifest: Json, pod: Pod, bundle: Bundle) -> None:
        self.name = manifest["metadata"]["name"]
        self.pod = pod
        self._cluster = cluster
        self._bundle = bundle
        spec = manifest["spec"]["template"]["spec"]
        self._images = {
            each["name"]: each["image"] for each in (*spec["initContainers"], *spec["containers"])
        }
        self._made = time.monotonic()
        self._since: dict[str, float] = {}

    def wait(self, until: Callable[[], object], *, image_is_proven: bool = False) -> None:
        """Raises, with the remedy, as soon as it is clear that the Pod will not get there."""
        while not self.pod.wait(until, _TICK_SECONDS):
            if self._bundle.is_stopped():
                raise HarnessError("The run was stopped before its agent started", "Nothing was recorded.")
            if failure := self._cluster.watch.failure:
                raise HarnessError(failure.problem, failure.remedy)
            if what := self.pod.disruption:
                raise HarnessError(f"The Pod {shown(what, 400)} before the agent started", "Try again.")
            if not self.pod.seen:
                self._check_made()
            elif not self.pod.seen["spec"].get("nodeName"):
                self._check_scheduled()
            elif not until():
                self._check_containers(image_is_proven)

    def log(self, container: str, lines: int | None = 50) -> bytes:
        tail = {"tailLines": lines} if lines else {}
        return self._cluster.api.read("GET", f"pods/{self.pod.name}/log", None, container=container, **tail)

    def _lasted(self, what: str) -> float:
        return time.monotonic() - self._since.setdefault(what, time.monotonic())

    def _may_get_room(self, held: float, seconds: float) -> bool:
        """Whether trials of ours held room this lately. When they end, this one has its turn."""
        now = time.monotonic()
        return now - held < seconds and now - self._made < QUEUE_SECONDS

    def _check_made(self) -> None:
        waited = time.monotonic() - self._made
        said = self._cluster.why_no_pod(self.name) if waited > _LATE_SECONDS else None
        # Only these are final. The rest, such as a webhook's time-out, may pass.
        if said and re.search(r"forbidden|denied|invalid", said) and not self.pod.seen:
            may_wait = waited < _RECOUNT_SECONDS or self._may_get_room(
                self._cluster.held_quota, _QUOTA_SECONDS
            )
            if "exceeded quota" in said and may_wait:
                return
        elif waited < _NODE_SECONDS:
            return
        said = (said or "its controller never made one").removeprefix("Error creating: ")
        remedy = remedies.for_refusal(said, self._cluster.api.namespace)
        raise HarnessError(f"The Job got no Pod: {shown(said, 600)}", remedy)

    def _check_scheduled(self) -> None:
        said = shown((self.pod.condition("PodScheduled", "False") or {}).get("message", ""), 400)
        if said and "told" not in self._since:
            self._lasted("told")
            self._bundle.output.say(f"Waiting for a node: {said}")
        may_wait = self._may_get_room(self._cluster.held_node, _NODE_SECONDS)
        if self._lasted("unscheduled") > _NODE_SECONDS and not may_wait:
            raise HarnessError(
                f"No node took the Pod: {said or 'no scheduler answered'}",
                "Add room to the cluster, or lower --memory or --jobs.",
            )

    def _check_containers(self, image_is_proven: bool) -> None:
        for name, image in self._images.items():
            is_ours = name not in ("agent", "check", "copy", "survey")
            ended = self.pod.state(name, "terminated")
            if ended and ended["exitCode"]:
                raise self._died(name, ended)
            waiting = self.pod.state(name, "waiting") or {}
            reason, said = waiting.get("reason"), shown(waiting.get("message", ""), 500)
            if reason in _NO_IMAGE:
                if not image_is_proven or self._lasted("no image") > _RETRY_SECONDS:
                    remedy = "Push it where the nodes can pull it. A private one needs imagePullSecrets on "
                    remedy += "the namespace's default service account."
                    problem = f"The cluster cannot pull {image}: {said or reason}"
                    raise NoImage(problem, remedies.PUBLISH if is_ours else remedy)
            elif reason and reason not in _ON_ITS_WAY and self._lasted(reason) > _RETRY_SECONDS:
                raise HarnessError(
                    f"The {name} container cannot start: {said or reason}", "Check its options."
                )
        if self._lasted("starting") > PULL_SECONDS:
            raise HarnessError(
                f"The Pod did not start in {PULL_SECONDS // 60} minutes",
                f"See why with: kubectl events --namespace {self._cluster.api.namespace}",
            )

    def _died(self, name: str, ended: Json) -> HarnessError:
        # Its message is the end of its log.
        said = shown(ended.get("message", "").strip().rpartition("\n")[2] or ended.get("reason", ""), 600)
        if name == "prepare":
            problem = f"{self._images[name]} does not work here as the sidecar's image: {said}"
            return HarnessError(problem, f"It must be built for the nodes' processor. {remedies.PUBLISH}")
        problem, _, remedy = said.rpartition(". ")
        if ended["exitCode"] == HarnessError.exit_code and problem:
            return HarnessError(problem, remedy)
        return HarnessError(
            f"The {name} container ended before the agent started (exit {ended['exitCode']}): {said}",
            "Check the run's options, or run `shepdog-sidecar doctor --kubernetes`.",
        )


@contextmanager
def running(cluster: Cluster, manifest: Json, keys: Mapping[str, str], bundle: Bundle) -> Iterator[Job]:
    """On leaving, the Job is gone, with its Pod and the Secret that holds `keys`."""
    api, name = cluster.api, manifest["metadata"]["name"]
    for each in (manifest, manifest["spec"]["template"]):
        each["metadata"]["labels"] |= {COMMAND_LABEL: cluster.command, JOB_LABEL: name}
    note = {"files": api.files, "context": api.context, "namespace": api.namespace}
    (bundle.project / JOB_NOTE).write_text(json.dumps({**note, "command": cluster.command, "job": name}))
    with cluster.guarded(bundle.run.parent), cluster.watch.of(name) as pod:
        may_exist = True
        try:
            try:
                made = api.create("jobs", manifest)
            except Refused as refusal:
                may_exist = refusal.status >= 500
                raise
            if keys:
                api.create("secrets", _secret(made or api.call("GET", f"jobs/{name}"), keys))
            yield Job(cluster, manifest, pod, bundle)
        finally:
            try:
                if may_exist:
                    remove(api, name, pod)
            except HarnessError as error:
                bundle.output.say(f"The Job {name} is left to remove itself. {error}")


def remove(api: Api, name: str, pod: Pod) -> None:
    try:
        api.call("DELETE", f"jobs/{name}", {"propagationPolicy": "Background"})
    except Refused as refusal:
        if refusal.status != 404:
            raise
    pod.wait(lambda: pod.is_gone or not pod.seen, 2 * GRACE_SECONDS)


def _secret(job: Json, keys: Mapping[str, str]) -> Json:
    about = job["metadata"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": about["name"], "uid": about["uid"]}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": about["name"], "labels": about["labels"], "ownerReferences": [owner]},
        "immutable": True,
        "data": {name: base64.b64encode(os.fsencode(value)).decode() for name, value in keys.items()},
    }


def read_note(project: Path) -> Json:
    found: Json = json.loads((project / JOB_NOTE).read_text())
    return found
