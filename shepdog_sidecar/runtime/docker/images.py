"""Our images: built on first use, and tagged by a hash of what they are built from."""

import io
import os
import tarfile
from collections.abc import Callable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path

import docker
from docker.auth import AuthConfig
from docker.errors import APIError

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.cache import locked
from shepdog_sidecar.runtime.docker.bootstrap import bootstrap
from shepdog_sidecar.runtime.docker.engine import has_image
from shepdog_sidecar.runtime.docker.host_settings import host_files, proxy_arguments
from shepdog_sidecar.shipped import PACKAGE, SHIPPED

STOCK_BASE = "debian:trixie-slim"
# An image to use in its place, or `bootstrap` to go straight to mmdebstrap.
BASE_VARIABLE = "SHEPDOG_BASE_IMAGE"
SIDECAR, DEMO = "shepdog-sidecar", "shepdog-sidecar-demo"

Say = Callable[[str], None]
Context = Mapping[str, bytes]

# Our other packages run in containers too.
_HOST_ONLY = {"_shipped", "cli", "doctor", "draft", "reconcile", "report", "runtime", "suite", "__pycache__"}
_MODULES_IN_CONTAINERS = ("errors", "settings", "shipped", "text", "version")


def _files(folder: Path, under: str) -> dict[str, bytes]:
    return {
        f"{under}{path.relative_to(folder)}": path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@cache
def sidecar_context() -> Context:
    context = _files(SHIPPED / "images/sidecar", "") | _files(SHIPPED / "images/host", "host/")
    context |= _files(SHIPPED / "iptables", "iptables/")
    for package in PACKAGE.iterdir():
        if package.is_dir() and package.name not in _HOST_ONLY:
            context |= _files(package, f"shepdog_sidecar/{package.name}/")
    for module in _MODULES_IN_CONTAINERS:
        context[f"shepdog_sidecar/{module}.py"] = (PACKAGE / f"{module}.py").read_bytes()
    return context


def tag(repository: str, context: Context) -> str:
    digest = sha256()
    for name, content in sorted(context.items()):
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return f"{repository}:{digest.hexdigest()[:12]}"


def sidecar_image(client: docker.DockerClient, say: Say) -> str:
    return ensure(client, SIDECAR, sidecar_context(), lambda: base_image(client, say), say)


def demo_image(client: docker.DockerClient, say: Say) -> str:
    context = _files(SHIPPED / "images/demo", "") | _files(SHIPPED / "images/host", "host/")
    return ensure(client, DEMO, context, lambda: sidecar_image(client, say), say)


def ensure(
    client: docker.DockerClient, repository: str, context: Context, base: Callable[[], str], say: Say
) -> str:
    name = tag(repository, context)
    if not has_image(client, name):
        with locked(repository):
            if not has_image(client, name):
                _build(client, name, context, base(), say)
    return name


def base_image(client: docker.DockerClient, say: Say) -> str:
    name = os.environ.get(BASE_VARIABLE) or STOCK_BASE
    if name == "bootstrap":
        return bootstrap(client, say)
    if not has_image(client, name):
        say(f"Pulling {name}")
        try:
            client.images.pull(name)
        except APIError:
            say(f"{name} cannot be pulled.")
            return bootstrap(client, say)
    return name


def _build(client: docker.DockerClient, name: str, context: Context, base: str, say: Say) -> None:
    say(f"Building {name}. This happens once.")
    host = {f"host/{file}": content for file, content in host_files().items()}
    arguments = {"BASE": base, **proxy_arguments()}
    archive = _archive({**context, **host})
    # The base is local by now. docker-py would ask every credential helper, and raise at a stale login.
    client.api._auth_configs = AuthConfig({"auths": {"none.invalid": {}}})  # type: ignore[attr-defined]
    last_output = ""
    for event in client.api.build(
        fileobj=archive,
        custom_context=True,
        tag=name,
        buildargs=arguments,
        rm=True,
        forcerm=True,
        decode=True,
    ):
        text = event.get("stream", "").strip()
        if text.startswith("Step "):
            say("  " + " ".join(text.replace(". /host/settings.sh && ", "").split())[:100])
        elif "E: " in text or "ERROR" in text:
            last_output = " ".join(text.replace("\x1b[91m", "").replace("\x1b[0m", "").split())[-300:]
        # Only a command of the build that failed has an exit code.
        if event.get("errorDetail", {}).get("code"):
            raise HarnessError(
                f"The build of {name} failed: {last_output or event['error']}",
                "It needs to reach an apt mirror and a package index; see docs/install.md.",
            )
        if "error" in event:
            raise HarnessError(
                f"The Docker engine could not build {name}: {event['error']}",
                f"Check the engine's log and disk, and {BASE_VARIABLE} if it is set.",
            )


def _archive(context: Context) -> io.BytesIO:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        # With its folders listed, the context is the one that Compose sends, and both share the build cache.
        for folder in sorted({str(each) for name in context for each in Path(name).parents[:-1]}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in sorted(context.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    buffer.seek(0)
    return buffer
