"""Naming the sidecar's image, and pushing it to the user's registry."""

import re

import docker
from docker.errors import APIError
from docker.utils import parse_repository_tag

from shepdog_sidecar.errors import HarnessError, UsageError
from shepdog_sidecar.runtime.docker.engine import explain
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.progress import progress
from shepdog_sidecar.text import shown

_NAME = re.compile(r"([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(?<![._/-])(:\w[\w.-]{0,127})?", re.ASCII)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"--tag {shown(name)!r} is not an image's name",
            "Write REGISTRY/NAME:TAG, with NAME in lower case.",
        )


def publish(client: docker.DockerClient, image: str, name: str, say: Say, *, push: bool) -> None:
    repository, tag = parse_repository_tag(name)
    # With no tag, the engine would push every image of that repository.
    tag = tag or "latest"
    try:
        client.api.tag(image, repository, tag)
        if push:
            _push(client, repository, tag, say)
    except APIError as error:
        raise _failure(name, explain(error)) from error


def _push(client: docker.DockerClient, repository: str, tag: str, say: Say) -> None:
    with progress(f"Pushing {repository}:{tag}", say) as advance:
        for event in client.api.push(repository, tag, stream=True, decode=True):
            if failure := event.get("errorDetail", {}).get("message") or event.get("error"):
                raise _failure(f"{repository}:{tag}", " ".join(failure.split()))
            advance(None, f"{event.get('status', '')} {event.get('id', '')}")


def _failure(name: str, reason: str) -> HarnessError:
    is_refusal = re.search(r"denied|unauthori[sz]ed|auth", reason, re.IGNORECASE)
    remedy = "Check the name, and use `docker login`." if is_refusal else "Check that the engine reaches it."
    return HarnessError(f"Cannot publish {name}: {shown(reason, 400)}", remedy)
