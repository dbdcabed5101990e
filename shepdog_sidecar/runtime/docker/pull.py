"""Pulling an image, as `docker run` does when the engine lacks it."""

import os
import re
from collections.abc import Iterator
from typing import Any

import docker
from docker.errors import APIError, DockerException, InvalidRepository

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker.engine import explain
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.progress import progress

# Engines pass a registry's refusal on as text alone. The first that matches gives the remedy.
_REMEDIES = {
    r"toomanyrequests|too many requests|rate limit": "Wait, or use `docker login` for a higher limit.",
    r"x509|tls: |HTTP response to HTTPS": "The engine must trust the registry's certificate.",
    r"no matching manifest|no image found in|no match for platform": "Set DOCKER_DEFAULT_PLATFORM.",
    r"denied|unauthori[sz]ed|authenticat|authorization|no basic auth": (
        "Check its name, build it, or use `docker login` if it is private."
    ),
    r"manifest unknown|name unknown|not found|invalid": "Check its name and tag, or build it.",
    r"": "Build it, or check that the engine can reach the registry.",
}


class PullError(HarnessError):
    def __init__(self, name: str, reason: str, *alternatives: str) -> None:
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, reason, re.IGNORECASE))
        super().__init__(
            f"The engine has no image {name}, and cannot pull it: {reason}", " ".join([remedy, *alternatives])
        )
        self.reason = reason


def pull(client: docker.DockerClient, name: str, say: Say, platform: str | None = None) -> None:
    if re.fullmatch(r"(sha256:)?[0-9a-f]{64}", name):
        raise HarnessError(f"The engine has no image {name}", "An id cannot be pulled, so give a name.")
    # By layer: the bytes that have come, and all of them.
    layers: dict[str, tuple[int, int]] = {}
    with progress(f"Pulling {name}", say) as advance:
        for event in _events(client, name, platform):
            if failure := event.get("errorDetail", {}).get("message") or event.get("error"):
                raise PullError(name, " ".join(failure.split()))
            layer, detail = event.get("id", ""), event.get("progressDetail") or {}
            if event.get("status") == "Downloading" and detail.get("total", 0) > 0:
                layers[layer] = detail.get("current", 0), detail["total"]
            elif event.get("status") == "Download complete" and layer in layers:
                layers[layer] = layers[layer][1], layers[layer][1]
            if total := sum(size for _, size in layers.values()):
                come = sum(size for size, _ in layers.values())
                advance(come / total, f"{come / 1e6:.0f} of {total / 1e6:.0f} MB")
    say(f"Pulled {name} ({client.images.get(name).attrs['Size'] / 1e6:.0f} MB).")


def pull_agent(client: docker.DockerClient, name: str, say: Say) -> None:
    pull(client, name, say, os.environ.get("DOCKER_DEFAULT_PLATFORM") or None)


def _events(client: docker.DockerClient, name: str, platform: str | None) -> Iterator[dict[str, Any]]:
    # The engine takes a tag or a digest, and with both the digest decides.
    repository = re.sub(r":[^/@]*(?=@)", "", name)

    def ask(login: dict[str, str] | None) -> Iterator[dict[str, Any]]:
        try:
            events: Iterator[dict[str, Any]] = client.api.pull(
                repository, stream=True, decode=True, platform=platform, auth_config=login
            )
        except (APIError, InvalidRepository) as error:
            raise PullError(name, explain(error)) from error
        return events

    try:
        return ask(None)
    except DockerException:
        # The user's credential helper is broken, and a public image needs none.
        return ask({})
