"""A Debian base image made from the machine's apt mirror, for where no image registry can be reached."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import docker

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.cache import locked
from shepdog_sidecar.runtime.docker.engine import has_image
from shepdog_sidecar.runtime.docker.host_settings import apt_settings
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.runtime.progress import progress

SUITE = "trixie"
REPOSITORY = "shepdog-sidecar-base"


def can_bootstrap() -> bool:
    return bool(shutil.which("mmdebstrap"))


def bootstrap(client: docker.DockerClient, say: Say) -> str:
    name = f"{REPOSITORY}:{SUITE}"
    with locked("bootstrap"), tempfile.TemporaryDirectory() as scratch:
        if has_image(client, name):
            return name
        if not can_bootstrap():
            raise HarnessError(
                "There is no base image, and mmdebstrap is not installed to make one",
                "Install it (apt-get install mmdebstrap), or name a Debian 13 image in SHEPDOG_BASE_IMAGE.",
            )
        archive = Path(scratch, "base.tar")
        # With ca-certificates, a mirror on https can be read from inside the base too.
        command = mmdebstrap(["--variant=minbase", "--include=ca-certificates"], SUITE, archive)
        with progress(f"Making a Debian {SUITE} base with mmdebstrap; this takes about a minute.", say):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            complaints = [line for line in done.stderr.splitlines() if line.startswith("E:")] or ["it failed"]
            raise HarnessError(
                f"mmdebstrap could not make the base: {complaints[0]}",
                "It needs a Debian mirror, debian-archive-keyring, and root or user namespaces.",
            )
        client.api.import_image_from_file(str(archive), repository=REPOSITORY, tag=SUITE)
    return name


def mmdebstrap(options: list[str], suite: str, target: Path) -> list[str]:
    """The command, with this machine's mirror and the apt settings that it takes to reach that."""
    settings = [f"--aptopt={line}" for line in apt_settings().splitlines()]
    return ["mmdebstrap", *options, *settings, suite, str(target), *_mirror()]


def _mirror() -> list[str]:
    """The machine's own Debian mirror. With none, mmdebstrap uses Debian's."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()[:1]
