"""Our images: built on first use, and tagged by a hash of what they are built from."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import docker
from docker.auth import AuthConfig

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.cache import locked
from shepdog_sidecar.runtime.docker.archives import pack, read_files
from shepdog_sidecar.runtime.docker.bootstrap import bootstrap, can_bootstrap
from shepdog_sidecar.runtime.docker.engine import has_image
from shepdog_sidecar.runtime.docker.host_settings import host_files, proxy_arguments
from shepdog_sidecar.runtime.docker.pull import PullError, pull
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.progress import progress
from shepdog_sidecar.shipped import PACKAGE, SHIPPED

STOCK_BASE = "debian:trixie-slim"
# An image to use in its place, or `bootstrap` to go straight to mmdebstrap.
BASE_VARIABLE = "SHEPDOG_BASE_IMAGE"
SIDECAR, DEMO = "shepdog-sidecar", "shepdog-sidecar-demo"

# A path stands for a large file that the rest of the context pins, so only a build reads it.
Context = Mapping[str, bytes | Path]

# "Step 2/9 : RUN …" from Docker, and "[1/3] STEP 2/4: RUN …" from Podman.
_STEP = re.compile(r"(?i)(?:\[\d+/\d+\] )?step \d+/\d+ ?: (.*)")

# Our other packages and modules run in containers too.
_HOST_ONLY = {"_shipped", "cli", "doctor", "draft", "reconcile", "report", "runtime", "suite", "__pycache__"}
_HOST_ONLY |= {"__init__.py", "api.py"}


def sidecar_context() -> Context:
    return {**_sources(), **{f"encoder/{name}": path for name, path in encoder.files().items()}}


@cache
def _sources() -> Context:
    context = read_files(SHIPPED / "images/sidecar") | read_files(SHIPPED / "images/host", "host/")
    context |= read_files(SHIPPED / "iptables", "iptables/")
    for part in PACKAGE.iterdir():
        if part.is_dir() and part.name not in _HOST_ONLY:
            context |= read_files(part, f"shepdog_sidecar/{part.name}/")
        elif part.suffix == ".py" and part.name not in _HOST_ONLY:
            context[f"shepdog_sidecar/{part.name}"] = part.read_bytes()
    context["encoder/SHA256SUMS"] = "".join(
        f"{pin}  {name}\n" for name, pin in encoder.HASHES.items()
    ).encode()
    return context


def contents(context: Context) -> dict[str, bytes]:
    return {name: each.read_bytes() if isinstance(each, Path) else each for name, each in context.items()}


def tag(repository: str, context: Context) -> str:
    digest = sha256()
    for name, each in sorted(context.items()):
        content = b"" if isinstance(each, Path) else each
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return f"{repository}:{digest.hexdigest()[:12]}"


def sidecar_image(client: docker.DockerClient, say: Say) -> str:
    return ensure(client, SIDECAR, sidecar_context(), lambda: base_image(client, say), say)


def demo_image(client: docker.DockerClient, say: Say) -> str:
    context = read_files(SHIPPED / "images/demo") | read_files(SHIPPED / "images/host", "host/")
    return ensure(client, DEMO, context, lambda: sidecar_image(client, say), say)


def ensure(
    client: docker.DockerClient, repository: str, context: Context, base: Callable[[], str], say: Say
) -> str:
    name = tag(repository, context)
    if not has_image(client, name):
        with locked(repository):
            if not has_image(client, name):
                _build(client, name, contents(context), base(), say)
    return name


def base_image(client: docker.DockerClient, say: Say) -> str:
    name = os.environ.get(BASE_VARIABLE) or STOCK_BASE
    if name == "bootstrap":
        return bootstrap(client, say)
    if has_image(client, name):
        return name
    try:
        pull(client, name, say)
    except PullError as error:
        if not can_bootstrap():
            raise PullError(
                name, error.reason, f"Or name another Debian 13 image in {BASE_VARIABLE}."
            ) from error
        say(instead_of_pull(error))
        return bootstrap(client, say)
    return name


def instead_of_pull(error: PullError) -> str:
    return f"The base is made here instead, since the registry did not give it ({error.reason})."


def _build(client: docker.DockerClient, name: str, context: dict[str, bytes], base: str, say: Say) -> None:
    # No line of a Dockerfile starts in capitals but an instruction's first.
    steps = len(re.findall(rb"(?m)^[A-Z]+ ", context["Dockerfile"]))
    done, complaint = 0, ""
    with progress(f"Building {name}. This happens once.", say) as advance:
        for event in _build_events(client, name, context, base):
            for line in re.sub(r"\x1b\[\d*m", "", event.get("stream", "")).splitlines():
                if step := _STEP.match(line):
                    advance(done / steps, " ".join(step[1].replace(". /host/settings.sh && ", "").split()))
                    done += 1
                elif "E: " in line or "ERROR" in line:
                    complaint = " ".join(line.split())[-300:]
            if failure := event.get("errorDetail"):
                raise _build_error(name, failure, complaint)


def _build_events(
    client: docker.DockerClient, name: str, context: dict[str, bytes], base: str
) -> Iterator[dict[str, Any]]:
    host = {f"host/{file}": content for file, content in host_files().items()}
    # The base is local by now. docker-py would ask every credential helper, and raise at a stale login.
    client.api._auth_configs = AuthConfig({"auths": {"none.invalid": {}}})  # type: ignore[attr-defined]
    try:
        yield from client.api.build(
            fileobj=pack({**context, **host}),
            custom_context=True,
            tag=name,
            buildargs={"BASE": base, **proxy_arguments()},
            rm=True,
            forcerm=True,
            decode=True,
        )
    finally:
        client.api.reload_config()


def _build_error(name: str, failure: dict[str, Any], complaint: str) -> HarnessError:
    message = " ".join(failure.get("message", "").split())
    # Only a command of the build that failed has an exit code. Podman gives it in the text.
    if failure.get("code") or re.search(r"while running runtime: exit status \d+$", message):
        return HarnessError(
            f"The build of {name} failed: {complaint or message}",
            "It needs to reach an apt mirror and a package index; see docs/install.md.",
        )
    return HarnessError(
        f"The Docker engine could not build {name}: {message}",
        f"Check the engine's log and disk, and {BASE_VARIABLE} if it is set.",
    )
