"""Whether the engine sees this machine's files. Its address does not tell, so it is put to the test.

Each test is a container that is made with a bind mount and never started.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import docker
from docker.errors import APIError
from docker.types import Mount
from docker.utils import decode_json_header

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker.archives import pack
from shepdog_sidecar.runtime.docker.engine import LABEL, name_and_version
from shepdog_sidecar.runtime.workspace import owner_label

_TARGET = "/probe"
# A virtual machine's view of a shared folder can be this far behind.
_CACHE_SECONDS = 60


def shares(client: docker.DockerClient, image: str, folder: Path) -> bool:
    """Whether what a container writes in this folder arrives here."""
    # Compose cannot spell a mount with a colon in it.
    if ":" in str(folder):
        return False
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as scratch:
        with contextlib.suppress(APIError), _mounting(client, image, Path(scratch), read_only=False) as probe:
            client.api.put_archive(probe, _TARGET, pack({"written": b""}).getvalue())
        return Path(scratch, "written").exists()


def check_mount(client: docker.DockerClient, image: str, source: Path, *, is_near: bool) -> None:
    """Refuse a mount that would give the agent an empty folder, or another machine's.

    An engine that `is_near` shares some of our folders, so a recent change may not have reached it yet.
    """
    before = source.stat().st_mtime
    try:
        with _mounting(client, image, source, read_only=True) as probe:
            if is_near and time.time() - before < _CACHE_SECONDS:
                return
            # Another file of the same name would not have been changed in the same second.
            if int(before) - 1 <= _changed(client, probe) <= source.stat().st_mtime + 1:
                return
    except APIError:
        pass
    raise UsageError(
        f"The engine cannot see {source}, which -v mounts",
        "Share that folder with the engine's machine, copy it into the image, or mount a named volume.",
    )


def _changed(client: docker.DockerClient, container: str) -> float:
    api = client.api
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    found = api.head(url, params={"path": _TARGET}, timeout=api.timeout).headers
    stat = found.get("X-Docker-Container-Path-Stat")
    return datetime.fromisoformat(decode_json_header(stat)["mtime"]).timestamp() if stat else 0


@contextlib.contextmanager
def _mounting(client: docker.DockerClient, image: str, source: Path, *, read_only: bool) -> Iterator[str]:
    labels = {LABEL: owner_label(None)}
    # Podman would make a source that is missing. It refuses a volume that stands for one.
    if name_and_version(client).startswith("Podman"):
        options = {"type": "bind", "o": "bind", "device": os.fspath(source)}
        client.api.remove_volume(client.api.create_volume(None, "local", options, labels)["Name"])
    # Unlike `Binds`, `Mounts` does not have Docker make one.
    mount = Mount(_TARGET, os.fspath(source), type="bind", read_only=read_only)
    settings = client.api.create_host_config(mounts=[mount], network_mode="none")
    made = client.api.create_container(image, host_config=settings, labels=labels)
    try:
        yield made["Id"]
    finally:
        client.api.remove_container(made["Id"], force=True)
