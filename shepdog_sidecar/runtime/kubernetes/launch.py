"""The Kubernetes runtime: the roles are the containers of a Job's one Pod."""

import json
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.record.chain import SERVICE_RECORD, WIRE
from shepdog_sidecar.record.verify import verify
from shepdog_sidecar.runtime.interface import Bundle, Exit, Running, Say
from shepdog_sidecar.runtime.kubernetes import job as jobs
from shepdog_sidecar.runtime.kubernetes import manifest, remedies
from shepdog_sidecar.runtime.kubernetes.admission import check_unchanged
from shepdog_sidecar.runtime.kubernetes.cluster import Cluster, connect
from shepdog_sidecar.runtime.kubernetes.line import Ending, Line
from shepdog_sidecar.runtime.kubernetes.pods import Pod
from shepdog_sidecar.runtime.kubernetes.survey import digest, find_images
from shepdog_sidecar.runtime.kubernetes.trial import Trial
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.text import shown

# In a run's folder. No report looks into a hidden folder, so what lies there is never taken for a verdict.
CUT_SHORT = ".cut-short"
_STATUS_SECONDS = 10


class KubernetesRuntime:
    def __init__(self, plan: Plan, say: Say, *, for_many: bool = False) -> None:
        self._plan = plan
        self._cluster = connect(plan.spec.namespace)
        self._images = find_images(self._cluster, plan, say, for_many=for_many)
        self.image_id: str | None = self._images.about.id
        # What is wrong with the options is found now, and not once for each trial.
        Trial(plan, self._images, "", "any")

    @contextmanager
    def launch(self, bundle: Bundle) -> Iterator[Running]:
        cluster = self._cluster
        trial = Trial(self._plan, self._images, manifest.new_name("run"), bundle.run.name)
        wanted = trial.manifest["spec"]["template"]["spec"]
        roles = [each["name"] for each in wanted["containers"]]
        with jobs.running(cluster, trial.manifest, trial.keys, bundle) as job:
            pod = job.pod

            def has_started() -> bool:
                cluster.note_room(pod)
                return not pod.disruption and all(pod.state(role, "running") for role in roles)

            job.wait(lambda: pod.seen)
            check_unchanged(wanted, pod.seen["spec"])
            job.wait(has_started, image_is_proven=True)
            self._check_image(pod)
            with closing(Line(cluster.api, pod, bundle)) as line:
                yield _Containers(cluster, job, line, roles)

    def _check_image(self, pod: Pod) -> None:
        """Where a node's own copy is used, another node's may differ, and the record names only one."""
        agent = self._images.agent
        is_own_copy = agent.policy != "Always" and "@" not in agent.image
        if is_own_copy and digest(pod.containers()["agent"]["imageID"]) != self.image_id:
            node = pod.seen["spec"]["nodeName"]
            raise HarnessError(
                f"The node {node} holds another {agent.image} than was found at the start",
                "Load the same image on every node, or push it to a registry.",
            )


class _Containers:
    def __init__(self, cluster: Cluster, job: jobs.Job, line: Line, roles: list[str]) -> None:
        self._cluster, self._job, self._line = cluster, job, line
        self._untold = [*roles]
        self._ending: Future[Ending] = Future()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        try:
            self._ending.set_result(self._line.follow())
        except Exception as error:
            self._ending.set_exception(error)

    def wait(self, seconds: float) -> Exit | None:
        self._cluster.note_room(self._job.pod)
        if "evaluator" not in self._untold:
            time.sleep(seconds)
        # Its container outlasts it, to keep the record.
        elif wait([self._ending], seconds).done:
            code = self._ending.result().code
            self._untold.remove("evaluator")
            return Exit("evaluator", code)
        pod = self._job.pod
        for role in self._untold:
            if role != "evaluator" and ((ended := pod.state(role, "terminated")) or pod.is_gone):
                self._untold.remove(role)
                return Exit(role, ended["exitCode"] if ended else -1)
        return None

    def stop(self) -> None:
        self._line.should_stop = True

    def collect(self, into: Path) -> None:
        if self._ending.done() and not self._ending.exception():
            bring_home(self._line, self._ending.result(), self._job.pod, into)

    def log(self, role: str) -> str:
        try:
            return self._job.log(role).decode(errors="replace")
        except HarnessError:
            return ""

    def cause_of_end(self, role: str) -> str:
        pod = self._job.pod
        if role == "evaluator":
            return f"exit {self._ending.result().code}"
        pod.wait(lambda: pod.state(role, "terminated") or pod.is_gone, _STATUS_SECONDS)
        if not (ended := pod.state(role, "terminated")):
            return "its node has not said how"
        return f"exit {ended['exitCode']}{', out of memory' if ended.get('reason') == 'OOMKilled' else ''}"


def bring_home(line: Line, ending: Ending, pod: Pod, into: Path) -> None:
    """The record takes its place only once it is verified, and known to be the agent's own doing."""
    aside = into / CUT_SHORT
    line.unpack(aside)
    stated = json.loads(path.read_bytes()) if (path := aside / SERVICE_RECORD).exists() else {}
    kept = f" What was recorded is in {aside}." if aside.exists() else ""
    if ending.disturbed or (pod.disruption and stated.get("verdict") in (None, "ANOMALY")):
        path.unlink(missing_ok=True)
        pod.wait(lambda: pod.disruption, _STATUS_SECONDS)
        what = shown(pod.disruption or "was ended by the cluster", 400)
        raise HarnessError(f"The run's Pod {what} before its verdict", remedies.RUN_AGAIN + kept)
    if (aside / WIRE).exists():
        found = verify(aside)
        if found.broken or (found.lines and stated.get("chain_head", found.head) != found.head):
            problem = found.broken or "its head is not the one that was judged"
            raise HarnessError(f"The record that came home does not verify: {problem}", f"Report it.{kept}")
    # The chain comes last, since it is by that file that a folder is known for a run.
    for each in sorted(aside.glob("*"), key=lambda each: each.name == WIRE):
        each.replace(into / each.name)
    shutil.rmtree(aside, ignore_errors=True)
