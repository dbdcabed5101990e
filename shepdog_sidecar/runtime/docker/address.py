"""Where the engine is: where `docker` would look, or else Podman's socket."""

import os
import shutil
import socket
import subprocess
import sys

from docker.constants import DEFAULT_UNIX_SOCKET
from docker.context import ContextAPI


def podman_variables() -> dict[str, str]:
    """What leads a Docker client to Podman. Empty if Docker is there, or if the user chose an engine."""
    if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT"):
        return {}
    _, is_socket, path = docker_address().partition("unix://")
    if not is_socket or not isinstance(_knock(path), FileNotFoundError | ConnectionRefusedError):
        return {}
    live = (path for path in podman_sockets() if not _knock(path))
    return {"DOCKER_HOST": f"unix://{path}"} if (path := next(live, "")) else {}


def docker_address() -> str:
    chosen = os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url")
    return str(chosen or DEFAULT_UNIX_SOCKET).removeprefix("http+")


def podman_sockets() -> list[str]:
    """The user's own comes before the system's."""
    chosen = os.environ.get("CONTAINER_HOST", "").partition("unix://")[2]
    if sys.platform == "linux":
        runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        usual = [f"{runtime}/podman/podman.sock", "/run/podman/podman.sock"]
    else:
        usual = _machine_sockets()
    return [*filter(None, [chosen, *usual])]


def _machine_sockets() -> list[str]:
    """On a Mac, Podman runs in a virtual machine, and knows where it forwards that one's socket."""
    if not shutil.which("podman"):
        return []
    query = ["podman", "machine", "inspect", "--format", "{{.ConnectionInfo.PodmanSocket.Path}}"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()


def how_to_start() -> str:
    if shutil.which("podman") and not shutil.which("dockerd"):
        if sys.platform != "linux":
            return "Start Docker, or Podman with: podman machine start"
        return f"Open Podman's socket with: systemctl {'--user ' if os.getuid() else ''}start podman.socket"
    return "Start Docker, or use `run --local` on Linux."


def _knock(path: str) -> OSError | None:
    with socket.socket(socket.AF_UNIX) as door:
        try:
            door.connect(path)
        except OSError as error:
            return error
    return None
