"""The trial on Kubernetes. The canary is a Pod that is made for it, in the same namespace."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from shepdog_sidecar.doctor import probes
from shepdog_sidecar.doctor.trial import CANARY, PROBES, Trial, hold_trial
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.kubernetes import manifest, remedies
from shepdog_sidecar.runtime.kubernetes.api import Api, Json
from shepdog_sidecar.runtime.kubernetes.cluster import Cluster
from shepdog_sidecar.runtime.kubernetes.manifest import Pull
from shepdog_sidecar.runtime.kubernetes.survey import side_job
from shepdog_sidecar.runtime.life import Stop
from shepdog_sidecar.spec import RunSpec

_SECONDS = 600
_READY_TRIES = 30
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# The canary is process 1, which ignores a signal that it has no handler for.
_ENDS_WHEN_ASKED = "import os, signal; signal.signal(signal.SIGTERM, lambda *_: os._exit(0))\n"


def missing_rights(api: Api) -> list[str]:
    """Of those in the Role that we ship."""
    return [
        f"{verb} {resource}" for group, resource, verb in _rights() if not _may(api, group, resource, verb)
    ]


def _rights() -> Iterator[tuple[str, str, str]]:
    for rule in yaml.safe_load(remedies.ROLE.read_text())["rules"]:
        yield from ((rule["apiGroups"][0], rule["resources"][0], verb) for verb in rule["verbs"])


def _may(api: Api, group: str, resource: str, verb: str) -> bool:
    kind, _, part = resource.partition("/")
    asked = {"namespace": api.namespace, "group": group, "resource": kind, "subresource": part, "verb": verb}
    return bool(api.call("POST", _REVIEWS, {"spec": {"resourceAttributes": asked}})["status"]["allowed"])


def cluster_trial(cluster: Cluster, spec: RunSpec, image: Pull, say: Say, stop: Stop) -> Trial:
    names = [probes.CANARY, probes.ALLOWED]
    made = _script("canary", image, [_ENDS_WHEN_ASKED + CANARY])
    with side_job(cluster, made, spec.records, say, lambda: stop.asked) as canary:
        pod = canary.pod
        canary.wait(lambda: pod.state("canary", "running") and pod.status.get("podIPs"))
        addresses = sorted((each["ip"] for each in pod.status["podIPs"]), key=lambda each: ":" in each)
        if ":" in addresses[0]:
            raise HarnessError(
                "The probes need IPv4, and this cluster's Pods have none", "Use a cluster with it."
            )
        if not any(b"ready" in canary.log("canary") or pod.wait(bool, 1) for _ in range(_READY_TRIES)):
            raise HarnessError("The canary did not start", remedies.PUBLISH)

        def control() -> None:
            # Every lookup goes to the canary too, and none to the cluster's resolver.
            resolver = {"dnsPolicy": "None", "dnsConfig": {"nameservers": addresses[:1]}}
            known = [{"ip": addresses[0], "hostnames": names}]
            made = _script("control", image, [PROBES, *addresses], hostAliases=known, **resolver)
            with side_job(cluster, made, spec.records, say, lambda: stop.asked) as job:
                job.wait(lambda: job.pod.state("control", "terminated"))

        def heard() -> list[str]:
            return [line for line in canary.log("canary", None).decode().split() if line != "ready"]

        hosts = [f"{name}:{addresses[0]}" for name in names]
        as_root = replace(spec, image=image.image, entrypoint="python", user="0", add_host=hosts)
        return hold_trial(as_root, addresses, control, heard, stop)


def _script(name: str, image: Pull, arguments: list[str], **pod: object) -> Json:
    command = ["python", "-c", *map(manifest.literal, arguments)]
    made = manifest.container(name, image, command, ["NET_BIND_SERVICE", "NET_RAW", "SETUID"])
    made["securityContext"]["readOnlyRootFilesystem"] = False
    return manifest.job(manifest.new_name(name), [], [made], _SECONDS, **pod)
