"""Manifests that the user keeps, and starts with kubectl alone."""

import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import yaml

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.runtime.docker import engine
from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.runtime.docker.launch import prepare_images
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.kubernetes.images import describe, sidecar_pull
from shepdog_sidecar.runtime.kubernetes.manifest import Pull
from shepdog_sidecar.runtime.kubernetes.trial import Images, Trial
from shepdog_sidecar.runtime.plan import Plan, make_plan
from shepdog_sidecar.settings import Places
from shepdog_sidecar.spec import RunSpec
from shepdog_sidecar.version import VERSION

MANIFESTS = "job.yaml"
_MAX_CONFIG_BYTES = 1024 * 1024
_MARK = "# Made by shepdog-sidecar"
_HEADER = f"""{_MARK} {VERSION}. Start it with `kubectl create -f {MANIFESTS}`.
#
# The Job completes on PASS, and fails otherwise. The evaluator's log has the verdict, and so has its exit
# code: 0 PASS, 1 FAIL, 3 UNKNOWN or ANOMALY, 4 the harness failed.
# The record goes with the Pod, unless you make the `records` volume a persistentVolumeClaim.
"""


class Generated(NamedTuple):
    # Of the Job, its ConfigMap and its Secret.
    name: str
    # What that Secret must hold.
    keys: list[str]


def generate(spec: RunSpec, out: Path, say: Say) -> Generated:
    if spec.cassette and not spec.cassette.exists():
        raise UsageError(f"There is no cassette {spec.cassette}", "Record it first, with `run --cassette`.")
    plan = make_plan(spec, starts_now=False)
    files = _config(plan)
    name = f"shepdog-{sha256(files['command.txt'].encode()).hexdigest()[:8]}"
    trial = Trial(plan, _images(plan, say), name, None)
    # Its log is all that is left of the run, so it stays until the user deletes it.
    del trial.manifest["spec"]["ttlSecondsAfterFinished"]
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": files}
    documents = [config, trial.manifest]
    for each in documents if spec.namespace else ():
        each["metadata"]["namespace"] = spec.namespace
    path = out / MANIFESTS
    try:
        if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
            raise UsageError(f"{path} exists, and is not one of ours", "Give another --out.")
        out.mkdir(parents=True, exist_ok=True)
        path.write_text(_HEADER + yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False), "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}", "Give another --out.") from error
    return Generated(name, sorted(trial.keys))


def _config(plan: Plan) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        plan.write(places := Places(Path(scratch)))
        paths = sorted(filter(Path.exists, [*places.config.iterdir(), places.cassette]))
        if (size := sum(each.stat().st_size for each in paths)) > _MAX_CONFIG_BYTES:
            raise UsageError(
                f"The scenario and the cassette are {size:,} bytes, and a ConfigMap holds 1 MiB",
                "Use `run --kubernetes`, which has no such limit.",
            )
        return {each.name: each.read_text("utf-8") for each in paths}


def _images(plan: Plan, say: Say) -> Images:
    """With no cluster to ask, only a local engine can search the image for trust stores."""
    spec = plan.spec
    agent, sidecar = Pull(spec.image or ""), sidecar_pull(spec)
    with suppress(HarnessError), engine.engine() as client:
        if engine.has_image(client, agent.image):
            found = prepare_images(client, agent.image, say)
            return Images(agent, sidecar, found.agent, found.stores)
    about = describe(spec, agent.image) or Image("", [], [])
    say(f"No local engine has {spec.image}, so it is told of the run's CA by variables alone.")
    return Images(agent, sidecar, about, {})


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        # Kubernetes reads more bare words as booleans and numbers than PyYAML does, such as `y` and `1e3`.
        is_plain = len(text) > 1 and text[0] not in "+-.0123456789"
        style = "|" if "\n" in text else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
