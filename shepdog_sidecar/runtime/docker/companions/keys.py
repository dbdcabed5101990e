"""What becomes of each key of a service. One that is not listed here is refused, as it may open the pen."""

from collections.abc import Iterator, Mapping
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.text import shown


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Passed on as they are, for the agent and for a companion.
COPIED = _words(
    "cap_add cpu_count cpu_percent cpu_period cpu_quota cpu_shares cpus cpuset group_add mem_reservation"
    " mem_swappiness platform shm_size ulimits"
)
# The same for a companion. For the agent, an option of `run` or the launcher stands in their place.
COPIED_FOR_COMPANIONS = _words(
    "command entrypoint healthcheck init mem_limit memswap_limit pids_limit read_only stdin_open tty user"
    " working_dir"
)
_READ = _words(
    "build cap_drop configs container_name depends_on deploy environment extra_hosts hostname image links"
    " networks secrets tmpfs volumes"
)
# These concern a lasting deployment, or a network that a run does not have.
_LEFT_OUT = _words(
    "annotations attach blkio_config develop dns dns_opt dns_search domainname env_file expose label_file"
    " labels logging mac_address oom_kill_disable oom_score_adj ports profiles pull_policy"
    " pull_refresh_after restart scale stop_grace_period stop_signal storage_opt"
)
_ACCEPTED = COPIED | COPIED_FOR_COMPANIONS | _READ | _LEFT_OUT
# Left out too, where they have one of these values.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "network_mode": ("bridge", "default", "none"),
    "ipc": ("private", "shareable", "none"),
    "cgroup": ("private",),
    "isolation": ("default",),
    "runtime": ("runc", "crun"),
}
# What a container has anyway, so a service that drops all may add these back. NET_RAW is not among them.
_USUAL_CAPABILITIES = _words(
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID"
    " SYS_CHROOT"
)
_DEVICES = "gives it a device of the host"
_WHY = {
    "network_mode": "puts it on a network outside its pen",
    "privileged": "lets it undo its pen",
    "cap_add": "gives it a power that a pen withholds",
    "security_opt": "changes what confines it",
    "sysctls": "changes the kernel's settings for its pen",
    "use_api_socket": "gives it the Docker socket",
    "volumes_from": "gives it another container's mounts",
    "external_links": "leads to a container outside the run",
    **dict.fromkeys(("devices", "device_cgroup_rules", "gpus", "deploy"), _DEVICES),
    **dict.fromkeys(("pid", "ipc", "uts", "userns_mode", "cgroup"), "shares a namespace with another"),
    **dict.fromkeys(("provider", "models"), "has Compose start something outside the run"),
}
REMEDY = "Test from a file that leaves it out; see docs/compose.md."


def check_keys(name: str, service: Mapping[str, Any]) -> None:
    """Names all that is refused at once, so that one edit is enough."""
    refused = [
        f"`{shown(f'{key}: {value}', 100)}`, which {_WHY.get(key, 'a run cannot keep')}"
        for key, whole in service.items()
        if whole
        for value in _refused(key, whole)
    ]
    if refused:
        raise UsageError(f"The service {name} has {', and '.join(refused)}", REMEDY)


def _refused(key: str, value: Any) -> Iterator[str]:
    items = [str(each) for each in value] if isinstance(value, list | dict) else [str(value)]
    if key == "cap_add":
        yield from (each for each in items if each.upper().removeprefix("CAP_") not in _USUAL_CAPABILITIES)
    elif key == "security_opt":
        yield from (each for each in items if not each.startswith("no-new-privileges"))
    elif key == "sysctls":
        # Redis asks for this one, and the kernel's default is ample.
        yield from (each for each in items if not each.startswith("net.core.somaxconn"))
    elif key == "deploy":
        if ((value.get("resources") or {}).get("reservations") or {}).get("devices"):
            yield "resources.reservations.devices"
    elif key == "devices":
        yield from (each["source"] if isinstance(each, dict) else each.partition(":")[0] for each in value)
    elif not (key in _ACCEPTED or key.startswith("x-") or value in _HARMLESS.get(key, ())):
        yield "…" if isinstance(value, list | dict) else "true" if value is True else str(value)
