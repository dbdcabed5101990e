"""The services' images: built by Compose where the file has `build`, and else pulled."""

import os
import tempfile
from pathlib import Path

import docker
import yaml

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import compose
from shepdog_sidecar.runtime.docker.address import podman_variables
from shepdog_sidecar.runtime.docker.companions.config import replaced
from shepdog_sidecar.runtime.docker.companions.service import Service
from shepdog_sidecar.runtime.docker.companions.stack import Found, Stack
from shepdog_sidecar.runtime.docker.engine import has_image
from shepdog_sidecar.runtime.docker.pull import pull
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.text import shown

_BUILD_SECONDS = 3600
_LINES_SHOWN = 12


def obtain(client: docker.DockerClient, stack: Stack, say: Say) -> None:
    if stack.images:
        return
    if built := [each for each in stack.everyone if each.keys.get("build")]:
        _build(stack, built, say)
    found = {}
    for each in stack.everyone:
        if not has_image(client, each.image):
            pull(
                client,
                each.image,
                say,
                each.keys.get("platform") or os.environ.get("DOCKER_DEFAULT_PLATFORM"),
            )
        image = client.images.get(each.image).attrs
        config = image.get("Config") or {}
        test = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
        found[each.name] = Found(image["Id"], [*(config.get("Volumes") or ())], test != ["NONE"])
    stack.images.update(found)
    if kept := [
        each.source for each in stack.agent.mounts if isinstance(each.source, Path) and each.is_writable
    ]:
        say(f"{stack.agent.name} can write in {shown(str(kept[0]), 300)}, and what it leaves there stays.")


def _build(stack: Stack, services: list[Service], say: Say) -> None:
    """Always, so that the agent under test is today's. The builder's cache makes that quick."""
    say(f"Building {', '.join(each.name for each in services)} from {stack.file}.")
    builds = {
        each.name: {
            "image": each.image,
            **{key: each.keys[key] for key in ("build", "platform") if key in each.keys},
        }
        for each in services
    }
    project = {"services": builds, **{key: stack.config[key] for key in ("secrets",) if key in stack.config}}
    folder = Path(os.path.abspath(stack.file)).parent
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(replaced(project, "$", "$$"), file)
        file.flush()
        options = ["--ansi", "never", "-p", "shepdog", "--project-directory", str(folder), "-f", file.name]
        command = [*compose.compose_command(), *options, "build"]
        done = compose.call(command, folder, {**os.environ, **podman_variables()}, _BUILD_SECONDS)
    if done.returncode:
        for stream in (done.stdout, done.stderr):
            for line in stream.strip().splitlines()[-_LINES_SHOWN:]:
                say(shown(line, 300))
        raise HarnessError(
            f"The build from {stack.file} failed", "Mend it until `docker compose build` works."
        )
