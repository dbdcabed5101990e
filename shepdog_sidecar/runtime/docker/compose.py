"""The one wrapper round Compose."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker.address import podman_variables

SERVICE_LABEL = "com.docker.compose.service"
# A command to use in place of the one that is found.
COMPOSE_VARIABLE = "SHEPDOG_COMPOSE"
# On a busy host a Compose command now and then hangs.
_TIME_LIMIT_SECONDS = 300
# These are meant for the user's own projects. Our image is built for the engine's own platform.
_NOT_FOR_US = ("COMPOSE_", "DOCKER_DEFAULT_PLATFORM")


@cache
def compose_command() -> list[str]:
    if chosen := shlex.split(os.environ.get(COMPOSE_VARIABLE, "")):
        if shutil.which(chosen[0]):
            return chosen
    elif shutil.which("docker") and call(["docker", "compose", "version"]).returncode == 0:
        return ["docker", "compose"]
    elif shutil.which("docker-compose"):
        return ["docker-compose"]
    raise HarnessError(
        "Docker Compose is not installed",
        "Install its plugin, or docker-compose 1.29 or later. Podman needs it too.",
    )


def version() -> str:
    return call([*compose_command(), "version", "--short"]).stdout.strip()


def create(project: Path, name: str, values: Mapping[str, str], *only: str) -> None:
    """Make the containers of every service, or `only` of these, and start none."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_FOR_US)}
    command = [*compose_command(), "--ansi", "never", "-p", name, "up", "--no-start", "--no-build"]
    command += ["--no-deps", *only] if only else []
    done = call(command, project, {**environment, **podman_variables(), **values})
    if done.returncode:
        complaint = [line.strip() for line in done.stderr.splitlines() if line.strip()] or ["no reason given"]
        errors = [line for line in complaint if line.lower().startswith("error")] or complaint
        raise HarnessError(f"Compose could not start the run: {errors[-1]}", "Run `shepdog-sidecar doctor`.")


def call(
    command: list[str],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    seconds: float = _TIME_LIMIT_SECONDS,
) -> subprocess.CompletedProcess[str]:
    try:
        # In a session of its own, Ctrl-C does not stop it halfway through making containers.
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            start_new_session=True,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise HarnessError("Compose hung", "Try again when the engine is less busy.") from error
