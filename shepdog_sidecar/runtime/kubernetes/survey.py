"""A short Job, ahead of a run or a suite, that has the cluster pull both images and looks into them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import trust
from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.runtime.interface import Bundle, Output, Say
from shepdog_sidecar.runtime.kubernetes import job as jobs
from shepdog_sidecar.runtime.kubernetes import manifest, remedies
from shepdog_sidecar.runtime.kubernetes.cluster import Cluster
from shepdog_sidecar.runtime.kubernetes.images import describe, repository, sidecar_pull
from shepdog_sidecar.runtime.kubernetes.manifest import LAUNCHER, SHOWN, Json, Pull
from shepdog_sidecar.runtime.kubernetes.trial import Images
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.workspace import workspace
from shepdog_sidecar.spec import RunSpec
from shepdog_sidecar.text import shown
from shepdog_sidecar.version import VERSION

_SEARCH_SECONDS = 600
# What a suite has found, so that all of its trials run the same images.
_surveyed: dict[tuple[object, ...], Images] = {}
_described: dict[tuple[str, str], Image | None] = {}


def find_images(cluster: Cluster, plan: Plan, say: Say, *, for_many: bool) -> Images:
    spec = plan.spec
    key = cluster, spec.image, spec.sidecar_image
    is_known = key in _surveyed and not for_many
    found = _surveyed[key] if is_known else survey(cluster, spec, say)
    if for_many:
        _surveyed[key] = found
    # With --entrypoint, all that the image's settings could add is its volumes, which only a check needs.
    if spec.entrypoint is not None and not plan.checks.has_role:
        return found
    identity = found.agent.image, found.about.id
    if not _described.get(identity):
        _described[identity] = describe(spec, found.agent.image)
    about = _described[identity] or found.about
    return replace(found, about=replace(about, id=found.about.id, workdir=found.about.workdir))


@contextmanager
def side_job(
    cluster: Cluster, made: Json, records: Path, say: Say, is_stopped: Callable[[], bool] = bool
) -> Iterator[jobs.Job]:
    """A Job that makes no record. It has a project all the same, by which it is found after a kill."""
    with (
        workspace(records) as (run, project),
        jobs.running(cluster, made, {}, Bundle(run, project, Output(say=say), is_stopped)) as job,
    ):
        yield job


def survey(cluster: Cluster, spec: RunSpec, say: Say) -> Images:
    sidecar = sidecar_pull(spec)
    pulls = [Pull(spec.image) if spec.image and spec.image != sidecar.image else sidecar, sidecar]
    # A node may hold an older image of that name. One with no `/` was most likely loaded by hand.
    asks = [
        Pull(each.image, "Always") if "/" in each.image.removeprefix("localhost/") else each for each in pulls
    ]
    try:
        return _survey(cluster, spec, say, *asks)
    except jobs.NoImage as error:
        if asks == pulls:
            raise
        found = _survey(cluster, spec, say, *pulls)
        say(f"{error.problem}. The node's own copy is used.")
        return found


def _survey(cluster: Cluster, spec: RunSpec, say: Say, agent: Pull, sidecar: Pull) -> Images:
    search = [LAUNCHER, "--find", *trust.STORE_NAMES, "--", "/"]
    mounts = [manifest.mount("trust", SHOWN, readOnly=True)]
    made = manifest.job(
        manifest.new_name("survey"),
        [manifest.role("prepare", sidecar, ["pod.prepare"])],
        [manifest.container("survey", agent, search, ["DAC_OVERRIDE"], volumeMounts=mounts)],
        _SEARCH_SECONDS,
    )
    with side_job(cluster, made, spec.records, say) as job:
        pod = job.pod
        job.wait(lambda: (pod.state("survey", "terminated") or {}).get("exitCode") == 0)
        version = (pod.state("prepare", "terminated") or {}).get("message", "")
        if version != VERSION:
            problem = f"{sidecar.image} is the sidecar of release {shown(version)}, and this is {VERSION}"
            raise HarnessError(problem, remedies.PUBLISH)
        found = job.log("survey", None)
        ids = {name: str(each.get("imageID", "")) for name, each in pod.containers().items()}
    # The search names the working folder first.
    workdir = found.split(b"\0")[1].decode(errors="replace") if found.startswith(b".\0") else ""
    about = Image(digest(ids["survey"]), [], [], workdir)
    return Images(_pinned(agent, ids["survey"]), _pinned(sidecar, ids["prepare"]), about, trust.stores(found))


def digest(image_id: str) -> str:
    return image_id.rpartition("@")[2]


def _pinned(pull: Pull, image_id: str) -> Pull:
    """By its digest, where the node got it from that repository, so that every node runs the same."""
    source, at, _ = image_id.rpartition("://")[2].partition("@")
    if at and pull.policy == "Always" and repository(source) == repository(pull.image):
        return Pull(f"{source}@{digest(image_id)}")
    return pull
