"""What to do about each thing that a cluster refuses."""

import re
from pathlib import Path

ROLE = Path(__file__).with_name("role.yaml")
PUBLISH = (
    "Publish this release's with `shepdog-sidecar build --tag NAME --push`, and give --sidecar-image NAME."
)
RUN_AGAIN = "It was not run again. Run it again if that is safe; a suite resumes with the same command."

_RIGHTS = "Have the Role in {role} applied in {namespace}, and bound to you."
# The API says which of its checks refused only in words. The first that matches gives the remedy.
_BY_WORDS = {
    r"violates PodSecurity": (
        "The sidecar needs NET_ADMIN and SYS_ADMIN, so use a namespace of its own and allow them: "
        "kubectl label --overwrite namespace {namespace} pod-security.kubernetes.io/enforce=privileged"
    ),
    r"failed quota.*must specify": "Give the namespace a LimitRange with defaults for what the quota asks.",
    r"exceeded quota": "Raise the ResourceQuota of {namespace}, free some of it, or lower --jobs.",
    r"cannot \w+ resource": _RIGHTS,
    r'namespaces? "[^"]*" not found|being terminated': "Create it, or give another --namespace.",
    r"Unauthorized": "Log in to the cluster again, or check the current kubeconfig.",
    r"Too long|too large": "The variables and keys of a run must fit in 1 MiB.",
    r"": "Ask the cluster's administrator, or run `shepdog-sidecar doctor --kubernetes`.",
}


def for_rights(namespace: str) -> str:
    return _RIGHTS.format(namespace=namespace, role=ROLE)


def for_refusal(said: str, namespace: str) -> str:
    remedy = next(text for sign, text in _BY_WORDS.items() if re.search(sign, said))
    return remedy.format(namespace=namespace, role=ROLE)
