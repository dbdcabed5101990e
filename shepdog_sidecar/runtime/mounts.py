"""The user's mounts, and what must be hidden inside them so that they do not undo the pen."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shepdog_sidecar.errors import UsageError

_OPTIONS = {"ro", "rw", "z", "Z", "cached", "delegated", "consistent", "nocopy"}
# Each of these reaches other processes, the disks, or every container's files.
_SYSTEM_FOLDERS = (
    "/proc",
    "/sys",
    "/dev",
    "/var/lib/docker",
    "/run/docker",
    "/run/containerd",
    "/var/lib/containers",
    "/run/containers",
)


@dataclass(frozen=True)
class Mount:
    # A path on the host, or the name of a Docker volume.
    source: Path | str
    target: str
    options: str = ""

    @property
    def is_writable(self) -> bool:
        return "ro" not in self.options.split(",")


@dataclass(frozen=True)
class Cover:
    """Something to lay over a path inside a mount."""

    # `pinned`: the folder is mounted on itself. A mount point cannot be renamed, so the agent cannot
    # move a hidden folder's parent away and put its own files where ours were.
    kind: Literal["pinned", "empty_folder", "empty_file", "read_only"]
    source: Path
    target: str


def parse_mount(text: str) -> Mount:
    source, target, options, *extra = [*text.split(":"), "", ""]
    if not source or not target.startswith("/") or any(extra) or not {*options.split(",")} <= {"", *_OPTIONS}:
        raise UsageError(f"-v {text!r} is not a mount", "Write it as SOURCE:/TARGET or SOURCE:/TARGET:ro")
    target = posixpath.normpath("/" + target.lstrip("/"))
    if target == "/" or target.split("/")[1] == ".shepdog":
        raise UsageError(f"-v {text!r} would cover the launcher", "Mount it somewhere else.")
    if re.fullmatch(r"[A-Za-z0-9][\w.-]*", source):
        return Mount(source, target, options)
    path = Path(os.path.expanduser(source)).resolve()
    check_source(path, f"-v {text!r}")
    if not path.exists():
        raise UsageError(
            f"-v {text!r}: {path} does not exist", "Create it first; Docker would do so as root."
        )
    return Mount(path, target, options)


def check_source(path: Path, what: str) -> None:
    if path.is_socket() or any(each.is_relative_to(path) for each in _engine_sockets()):
        raise UsageError(
            f"{what} holds the Docker socket or another, which is a way out of the pen",
            "Mount only the folder that the agent needs.",
        )
    system = [Path(each) for each in _SYSTEM_FOLDERS]
    if any(path.is_relative_to(each) or each.is_relative_to(path) for each in system) and not (
        path.is_relative_to("/dev/shm") or path == Path(os.devnull)
    ):
        raise UsageError(f"{what} opens the host itself to the agent", "Mount only the folder that it needs.")


def covers(mounts: Sequence[Mount], private: Iterable[Path]) -> list[Cover]:
    """What hides the private paths, and the host's live Unix sockets, wherever a mount would show them."""
    ours = {path.resolve() for path in private}
    outermost = sorted(path for path in ours | live_sockets() if not ours & {*path.parents})
    found: dict[str, Cover] = {}
    for mount in mounts:
        if isinstance(mount.source, str):
            continue
        for path in outermost:
            if mount.source.is_relative_to(path):
                raise UsageError(
                    f"The agent would have {mount.source}, and must not reach {path}",
                    "Keep the records, the project and any key apart from what the agent is given.",
                )
            if not path.is_relative_to(mount.source):
                continue
            found |= {each.target: each for each in pins_above(path, mount)}
            target = f"{mount.target}/{path.relative_to(mount.source)}"
            found[target] = Cover("empty_folder" if path.is_dir() else "empty_file", path, target)
    return list(found.values())


def pins_above(path: Path, mount: Mount) -> list[Cover]:
    parents = reversed(path.relative_to(mount.source).parents[:-1]) if mount.is_writable else ()
    return [Cover("pinned", Path(mount.source, each), f"{mount.target}/{each}") for each in parents]


def live_sockets() -> set[Path]:
    table = Path("/proc/net/unix")
    rows = table.read_text(errors="surrogateescape").splitlines() if table.exists() else []
    paths = {"/" + row.partition(" /")[2] for row in rows if " /" in row}
    return {Path(path).resolve() for path in paths if os.path.exists(path) and Path(path).is_socket()}


def _engine_sockets() -> list[Path]:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    paths = [
        "/var/run/docker.sock",
        "/run/podman/podman.sock",
        f"{runtime}/docker.sock",
        f"{runtime}/podman/podman.sock",
        *(os.environ.get(name, "").partition("unix://")[2] for name in ("DOCKER_HOST", "CONTAINER_HOST")),
        *(f"~/{each}/docker.sock" for each in (".docker/run", ".docker/desktop", ".colima/default", ".rd")),
    ]
    return [Path(path).resolve() for path in map(os.path.expanduser, paths) if os.path.exists(path)]
