"""The images' names, and the agent's own command, which Kubernetes does not tell."""

import re
from contextlib import suppress

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import engine, images
from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.runtime.kubernetes import registry
from shepdog_sidecar.runtime.kubernetes.manifest import Pull
from shepdog_sidecar.spec import RunSpec


def sidecar_pull(spec: RunSpec) -> Pull:
    """With no --sidecar-image, it is the one that `build` makes, which the nodes must already have."""
    if spec.sidecar_image:
        return Pull(spec.sidecar_image)
    return Pull(images.tag(images.SIDECAR, images.sidecar_context()), "Never")


def repository(image: str) -> tuple[str, str]:
    return registry.split(image)[:2]


def describe(spec: RunSpec, pulled: str) -> Image | None:
    """`pulled` is the name that the nodes use. None if nothing knows it, and --entrypoint will do."""
    if found := _on_engine(pulled):
        return found
    try:
        return registry.describe(pulled)
    except registry.Unreadable as error:
        if found := _on_engine(re.sub(r"@.*", "", spec.image or "")):
            return found
        if spec.entrypoint is not None:
            return None
        raise HarnessError(
            f"The command of {spec.image} is not known: no local engine has it, and its registry {error}",
            "Name the program with --entrypoint, or use `docker login` or `docker pull`.",
        ) from error


def _on_engine(name: str) -> Image | None:
    with suppress(HarnessError), engine.engine() as client:
        if engine.has_image(client, name):
            return engine.inspect(client, name)
    return None
