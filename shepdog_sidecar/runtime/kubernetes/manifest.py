"""What all of our Jobs have in common. Nothing here needs the Kubernetes client."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shepdog_sidecar.settings import Places

Json = dict[str, Any]

# From the cluster's request to end a Pod until the kill: time to seal the record and take it home.
GRACE_SECONDS = 30
# The longest waits for a node, and then for the images.
QUEUE_SECONDS, PULL_SECONDS = 3600, 600
# For a Job that outlives its command.
_KEPT_SECONDS = 60
_LONGEST_SECONDS = 2**31 - 1

INSIDE = Places(Path("/shepdog"))
# The agent's view of the `trust` volume.
SHOWN = "/.shepdog"
LAUNCHER = f"{SHOWN}/bin/launcher"
ROLES = ["python", "-m", "shepdog_sidecar.roles"]

_ANNOTATIONS = {
    # A mesh's proxy would share the agent's network, and an autoscaler would end a trial to save a node.
    "sidecar.istio.io/inject": "false",
    "linkerd.io/inject": "disabled",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


class Pull(NamedTuple):
    image: str
    policy: str = "IfNotPresent"


def new_name(kind: str) -> str:
    return f"shepdog-{kind}-{secrets.token_hex(6)}"


def literal(text: str) -> str:
    """In a command or a variable, the kubelet would expand $(NAME)."""
    return text.replace("$", "$$")


def mount(volume: str, at: object, **more: object) -> Json:
    return {"name": volume, "mountPath": str(at), **more}


def container(
    name: str, pull: Pull, command: Sequence[str], capabilities: Sequence[str], **more: Any
) -> Json:
    """One that runs as root with only these capabilities. `command` is already escaped."""
    return {
        "name": name,
        "image": pull.image,
        "imagePullPolicy": pull.policy,
        "command": [*command],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsUser": 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": [*capabilities]},
        },
        "resources": {"requests": {"cpu": "25m", "memory": "128Mi"}},
        **more,
    }


def role(name: str, pull: Pull, arguments: Sequence[str], capabilities: Sequence[str] = ()) -> Json:
    mounts = [mount("project", INSIDE.root), mount("trust", INSIDE.trust)]
    return container(
        name, pull, [*ROLES, *arguments], capabilities, workingDir=str(INSIDE.root), volumeMounts=mounts
    )


def job(name: str, first: list[Json], then: list[Json], seconds: float, **pod: Any) -> Json:
    """`seconds` is how long its work may take. A mounted volume that `pod` does not name is an empty one."""
    volumes = {each["name"]: each for each in pod.pop("volumes", ())}
    for each in (*first, *then):
        for mounted in each.get("volumeMounts", ()):
            volumes.setdefault(mounted["name"], {"name": mounted["name"], "emptyDir": {}})
    labels = {"app.kubernetes.io/managed-by": "shepdog-sidecar"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {**labels}},
        "spec": {
            # A second try could repeat a write that the first one made.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": int(min(QUEUE_SECONDS + PULL_SECONDS + seconds, _LONGEST_SECONDS)),
            "ttlSecondsAfterFinished": _KEPT_SECONDS,
            "template": {
                "metadata": {"labels": {**labels}, "annotations": {**_ANNOTATIONS}},
                "spec": {
                    "restartPolicy": "Never",
                    "automountServiceAccountToken": False,
                    "enableServiceLinks": False,
                    "terminationGracePeriodSeconds": GRACE_SECONDS,
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                    **pod,
                    "initContainers": first,
                    "containers": then,
                    "volumes": [*volumes.values()],
                },
            },
        },
    }
