"""A cluster's webhooks may change a Pod on its way in. Some changes would undo the pen."""

from collections.abc import Iterator

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.kubernetes.manifest import Json
from shepdog_sidecar.text import shown

_SHARING = ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace")
_HARMLESS_VOLUMES = {"configMap", "downwardAPI"}


def check_unchanged(sent: Json, admitted: Json) -> None:
    """Both are a Pod's `spec`. The agent cannot start before this has passed, since it has no inputs."""
    if changes := [*_changes(sent, admitted)]:
        raise HarnessError(
            f"The cluster changed the Pod so that the pen may not hold: {shown(', '.join(changes), 400)}",
            "Exempt the namespace from the webhook or policy that does this.",
        )


def _changes(sent: Json, admitted: Json) -> Iterator[str]:
    yield from (f"it set {name}" for name in _SHARING if admitted.get(name))
    ours = {each["name"]: each for each in (*sent["initContainers"], *sent["containers"])}
    harmless = {each["name"] for each in admitted["volumes"] if each.keys() & _HARMLESS_VOLUMES}
    lasting = [each for each in admitted["initContainers"] if each.get("restartPolicy") == "Always"]
    for each in (*lasting, *admitted["containers"]):
        name = each["name"]
        if name not in ours:
            yield f"it added the container {name}"
        elif name in ("agent", "check"):
            known = {(mount["name"], mount["mountPath"]) for mount in ours[name]["volumeMounts"]}
            for mount in each["volumeMounts"]:
                if (mount["name"], mount["mountPath"]) not in known and mount["name"] not in harmless:
                    yield f"it mounted {mount['mountPath']} in the {name}"
            context = each.get("securityContext", {})
            if context.get("privileged") or context.get("capabilities", {}).get("add"):
                yield f"it gave the {name} privileges"
