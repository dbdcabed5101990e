"""The checks, in order. The first one that the rest depend on and that fails is the last."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.doctor.in_docker import docker_trial
from shepdog_sidecar.doctor.in_namespace import local_trial
from shepdog_sidecar.doctor.trial import Trial
from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.pen.trust import HASHED_NAME
from shepdog_sidecar.runtime import local
from shepdog_sidecar.runtime.docker import compose, engine, images, sharing
from shepdog_sidecar.runtime.docker.launch import prepare_images
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.spec import RunSpec

_OLDEST_COMPOSE = (1, 29)
_REPORT = "Do not rely on the pen on this machine, and please report it."


@dataclass(frozen=True)
class Check:
    state: Literal["ok", "warn", "FAIL", "skip"]
    name: str
    detail: str = ""
    remedy: str = ""


def examine(spec: RunSpec, say: Say, stop: Stop) -> Iterator[Check]:
    try:
        with _scratch_in(spec.records) as scratch:
            if spec.kubernetes:
                yield from _kubernetes(replace(spec, records=scratch), say, stop)
            else:
                yield from _local(scratch, say) if spec.local else _docker(spec.image, scratch, say, stop)
    except (HarnessError, UsageError) as error:
        yield Check("FAIL", "set-up", error.problem, error.remedy)


@contextmanager
def _scratch_in(records: Path) -> Iterator[Path]:
    """The trial's record is written where a run's would be. Nothing stays, not even a folder made for it."""
    absent = [each for each in (records.absolute(), *records.absolute().parents) if not os.path.exists(each)]
    try:
        with tempfile.TemporaryDirectory(prefix=".doctor-", dir=prepare_records(records)) as scratch:
            yield Path(scratch)
    finally:
        with suppress(OSError):
            if absent:
                (records / ".gitignore").unlink()
            for folder in absent:
                folder.rmdir()


def _reader(say: Say) -> Check:
    if folder := encoder.obtain("auto", say):
        return Check("ok", "claim reader", f"the encoder, in {folder}")
    return Check("warn", "claim reader", "the small one, since the encoder is not here", encoder.REMEDY)


def _local(scratch: Path, say: Say) -> Iterator[Check]:
    yield Check("ok", "tools", ", ".join(local.check_host()))
    local.launcher()
    yield Check("ok", "launcher", "compiled")
    yield _reader(say)
    trial = local_trial(scratch)
    yield Check("ok", "records", str(scratch.parent))
    yield from _findings(trial)


def _docker(image: str | None, scratch: Path, say: Say, stop: Stop) -> Iterator[Check]:
    with engine.engine() as client:
        yield Check("ok", "engine", engine.name_and_version(client))
        version = compose.version()
        # A build from source calls itself "dev", and the trial below is the real test.
        if () < tuple(map(int, re.findall(r"[0-9]+", version)[:2])) < _OLDEST_COMPOSE:
            raise HarnessError(f"Compose {version} is too old", "Install 1.29 or later.")
        yield Check("ok", "Compose", version)
        yield _reader(say)
        sidecar = images.sidecar_image(client, say)
        yield Check("ok", "sidecar image", sidecar)
        if image:
            yield from _stores(image, prepare_images(client, image, say).stores)
        trial = docker_trial(client, sidecar, scratch, stop)
        is_shared = sharing.shares(client, sidecar, scratch)
        way = "mounted" if is_shared else "the engine cannot mount it, so records are copied back"
        yield Check("ok", "records", f"{scratch.parent}: {way}")
        yield from _findings(trial)


def _kubernetes(spec: RunSpec, say: Say, stop: Stop) -> Iterator[Check]:
    from shepdog_sidecar.doctor.in_cluster import cluster_trial, missing_rights
    from shepdog_sidecar.runtime.kubernetes import remedies
    from shepdog_sidecar.runtime.kubernetes.api import Api, kubeconfig
    from shepdog_sidecar.runtime.kubernetes.cluster import connect
    from shepdog_sidecar.runtime.kubernetes.survey import survey

    api = Api(kubeconfig(), spec.namespace)
    version = api.call("GET", "/version")["gitVersion"]
    yield Check("ok", "cluster", f"Kubernetes {version} at {api.host}, namespace {api.namespace}")
    if missing := missing_rights(api):
        yield Check("FAIL", "rights", f"you may not {', '.join(missing)}", remedies.for_rights(api.namespace))
        return
    yield Check("ok", "rights", "all that a run needs")
    cluster = connect(spec.namespace)
    found = survey(cluster, spec, say)
    yield Check("ok", "sidecar image", found.sidecar.image)
    if spec.image:
        yield from _stores(spec.image, found.stores)
    yield from _findings(cluster_trial(cluster, spec, found.sidecar, say, stop))


def _stores(image: str, found: Iterable[str]) -> Iterator[Check]:
    stores = [path for path in found if not path.endswith(HASHED_NAME)]
    yield from (Check("ok", "trust store", path) for path in stores)
    if not stores:
        remedy = "Its clients must heed SSL_CERT_FILE or NODE_EXTRA_CA_CERTS; see docs/trust.md."
        yield Check("warn", "trust store", f"none found in {image}", remedy)


def _findings(trial: Trial) -> Iterator[Check]:
    for name in trial.proven:
        if name not in trial.escaped:
            yield Check("ok", "way out", f"{name}: held")
    for name in trial.escaped:
        yield Check("FAIL", "way out", f"{name}: reached the canary", _REPORT)
    for name in trial.unproven:
        yield Check("skip", "way out", f"{name}: does not work here even with no pen")
    if trial.from_companion == []:
        yield Check("ok", "companions", "reached by name, with no way out, no gateway and no published port")
    for name in trial.from_companion or ():
        yield Check("FAIL", "companions", f"a way out: {name}", _REPORT)
    if not trial.proven:
        yield Check("FAIL", "control", "no probe reached the canary", "Let containers on one network talk.")
    if trial.took_ports:
        yield Check("FAIL", "pen's ports", "the agent could bind one", _REPORT)
    if trial.vsock:
        remedy = "In a virtual machine, that may reach its host. A current Docker engine refuses it."
        yield Check("warn", "AF_VSOCK", "the agent can make such a socket", remedy)
