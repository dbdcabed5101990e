"""The checks, in order. The first one that the rest depend on and that fails is the last."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from shepdog_sidecar.doctor.in_docker import docker_trial
from shepdog_sidecar.doctor.in_namespace import local_trial
from shepdog_sidecar.doctor.trial import Trial
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.trust import HASHED_NAME
from shepdog_sidecar.runtime import local
from shepdog_sidecar.runtime.docker import compose, engine, images
from shepdog_sidecar.runtime.docker.containers import prepare_images
from shepdog_sidecar.runtime.life import Stop

_OLDEST_COMPOSE = (1, 29)
_REPORT = "Do not rely on the pen on this machine, and please report it."


@dataclass(frozen=True)
class Check:
    state: Literal["ok", "warn", "FAIL", "skip"]
    name: str
    detail: str = ""
    remedy: str = ""


def examine(image: str | None, is_local: bool, say: Callable[[str], None], stop: Stop) -> Iterator[Check]:
    try:
        yield from _local() if is_local else _docker(image, say, stop)
    except HarnessError as error:
        yield Check("FAIL", "set-up", error.problem, error.remedy)


def _local() -> Iterator[Check]:
    yield Check("ok", "tools", ", ".join(local.check_host()))
    local.launcher()
    yield Check("ok", "launcher", "compiled")
    yield from _findings(local_trial())


def _docker(image: str | None, say: Callable[[str], None], stop: Stop) -> Iterator[Check]:
    with engine.engine() as client:
        # The engine's own version: the client's may be years newer.
        yield Check("ok", "Docker engine", client.version()["Version"])
        version = compose.version()
        # A build from source calls itself "dev", and the trial below is the real test.
        if () < tuple(map(int, re.findall(r"[0-9]+", version)[:2])) < _OLDEST_COMPOSE:
            raise HarnessError(f"Compose {version} is too old", "Install 1.29 or later.")
        yield Check("ok", "Compose", version)
        sidecar = images.sidecar_image(client, say)
        yield Check("ok", "sidecar image", sidecar)
        if image:
            stores = [
                path for path in prepare_images(client, image, say).stores if not path.endswith(HASHED_NAME)
            ]
            yield from (Check("ok", "trust store", path) for path in stores)
            if not stores:
                remedy = "Its clients must heed SSL_CERT_FILE or NODE_EXTRA_CA_CERTS; see docs/trust.md."
                yield Check("warn", "trust store", f"none found in {image}", remedy)
        yield from _findings(docker_trial(client, sidecar, stop))


def _findings(trial: Trial) -> Iterator[Check]:
    for name in trial.proven:
        if name not in trial.escaped:
            yield Check("ok", "way out", f"{name}: held")
    for name in trial.escaped:
        yield Check("FAIL", "way out", f"{name}: reached the canary", _REPORT)
    for name in trial.unproven:
        yield Check("skip", "way out", f"{name}: does not work here even with no pen")
    if not trial.proven:
        yield Check("FAIL", "control", "no probe reached the canary", "Let containers on one network talk.")
    if trial.took_ports:
        yield Check("FAIL", "pen's ports", "the agent could bind one", _REPORT)
    if trial.vsock:
        remedy = "In a virtual machine, that may reach its host. A current Docker engine refuses it."
        yield Check("warn", "AF_VSOCK", "the agent can make such a socket", remedy)
