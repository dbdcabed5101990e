"""What cannot work in a cluster, refused by name before anything starts."""

import re

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import is_loopback
from shepdog_sidecar.policy.upstream import DOCKER_HOST_NAME, UpstreamProxy
from shepdog_sidecar.spec import OPTIONS, RunSpec

_ON_THIS_MACHINE = {
    "local": "Give --image IMAGE.",
    "compose": "Give --image IMAGE, and run its services in the cluster, with an --allow for each.",
    "volume": "A Pod cannot see this machine's folders. Copy the files into the image.",
    "network": "The sidecar uses the Pod's network. Leave it out.",
}
_BY_ADDRESS = "Run the service in the cluster, and --allow its name there."


def check_options(spec: RunSpec) -> None:
    for name, remedy in _ON_THIS_MACHINE.items():
        if getattr(spec, name):
            option = OPTIONS[name]
            flag = f"{option.flag} ({option.short})" if option.short else option.flag
            raise UsageError(f"{flag} does not work with --kubernetes", remedy)
    if spec.user and not re.fullmatch(r"[0-9]{1,9}(:[0-9]{1,9})?", spec.user):
        raise UsageError("With --kubernetes, --user takes only numbers", "Write it as in --user 1000:1000")
    if spec.workdir and not spec.workdir.startswith("/"):
        raise UsageError("With --kubernetes, --workdir is a full path", "Start it with /")
    if DOCKER_HOST_NAME in str(spec.allow).lower() and DOCKER_HOST_NAME not in str(spec.add_host).lower():
        raise UsageError(f"--allow {DOCKER_HOST_NAME} does not work with --kubernetes", _BY_ADDRESS)
    for name in ("command", "entrypoint", "env", "check", "workdir"):
        value = getattr(spec, name) or ""
        if re.search("[\ud800-\udfff]", "".join(value)):
            raise UsageError(f"The {name} holds bytes that are not UTF-8", "Kubernetes takes only text.")


def check_way_to_host(ports: list[int], proxy: UpstreamProxy | None, *, replays: bool) -> None:
    if ports and not replays:
        raise UsageError(f"--allow localhost:{ports[0]} does not work with --kubernetes", _BY_ADDRESS)
    if proxy and (is_loopback(proxy.host) or proxy.host == DOCKER_HOST_NAME):
        raise UsageError(
            f"--upstream-proxy at {proxy.host} does not work with --kubernetes",
            "Name the proxy by an address that Pods reach.",
        )
