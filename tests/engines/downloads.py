"""What the rig fetches, once for each machine: Debian roots with the engines, Kubernetes, and a mirror."""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from shepdog_sidecar.runtime.docker.bootstrap import SUITE, mmdebstrap
from tests.support import REPOSITORY

# Outside root's home, since the rootless engine's user must be able to enter it. It can be deleted.
CACHE = Path("/var/cache/shepdog-sidecar-engines")
PACKAGES = """
    docker.io docker-cli docker-compose docker-buildx docker-registry containerd runc
    podman crun netavark aardvark-dns passt uidmap catatonit
    iptables nftables iproute2 mount procps passwd ca-certificates
    busybox-static openssh-server openssh-client
""".split()  # noqa: SIM905
# The Kubernetes node shares this suite's root with the engines.
NODE_SUITE, _NODE_PACKAGES = "trixie", ["etcd-server", "containernetworking-plugins"]
_KUBERNETES = "kubernetes-server=1.34.3"


class NotFetched(Exception):
    pass


def _kept(name, inputs, make):
    """The folder that `make` filled for these inputs. It takes the place of one made for others."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            for old in CACHE.glob(f"{name}-*"):
                subprocess.run(["rm", "-rf", "--one-file-system", old], check=True)
            (draft := CACHE / f"{name}-draft").mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def _fetch(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise NotFetched(done.stderr[-1500:])


def root(suite):
    packages = PACKAGES + _NODE_PACKAGES * (suite == NODE_SUITE)
    options = [
        "--variant=essential",
        f"--include={','.join(packages)}",
        "--keyring=/usr/share/keyrings/debian-archive-keyring.gpg",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale", "man")),
    ]
    return _kept(f"root-{suite}", options, lambda to: _fetch(*mmdebstrap(options, suite, to)))


def kubernetes():
    """The folder with the API server, the controllers, the scheduler and the kubelet, from conda-forge."""
    if not shutil.which("micromamba"):
        raise NotFetched("micromamba is not installed")

    def make(folder):
        _fetch("micromamba", "create", "-qy", "-p", folder / "env", "-c", "conda-forge", _KUBERNETES)

    return _kept("kubernetes", _KUBERNETES, make) / "env/bin"


def mirror(base_id):
    """A folder to serve, with all that our Dockerfiles install: `debian/` for apt, and `simple/` for pip."""
    dockerfile = (REPOSITORY / "images/sidecar/Dockerfile").read_text()
    packages = " ".join(re.findall(r"--no-install-recommends (.*)", dockerfile)).split()
    pins = sorted((REPOSITORY / "images").glob("*/requirements.txt"))

    def make(folder):
        _debian(folder / "debian", packages)
        _simple(folder / "simple", pins)

    # A newer base may need newer packages.
    return _kept("mirror", [base_id, packages, [each.read_text() for each in pins]], make)


def _debian(folder, packages):
    folder.mkdir()
    keep = f"--extract-hook=sync-out /var/cache/apt/archives {folder}"
    options = ["--variant=extract", f"--include={','.join(packages)}", keep]
    _fetch(*mmdebstrap(options, SUITE, Path("/dev/null")))
    with (folder / "Packages").open("w") as index:
        for deb in [*folder.glob("*.deb")]:
            deb = deb.rename(folder / deb.name.replace("%", "-"))
            index.write(subprocess.check_output(["dpkg-deb", "--field", deb], text=True))
            digest = hashlib.sha256(deb.read_bytes()).hexdigest()
            index.write(f"Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest}\n\n")


def _simple(folder, pins):
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--python-version", "3.13"]
    for each in pins:
        _fetch(*download, "--dest", folder, "--requirement", each)
    for wheel in [*folder.iterdir()]:
        project = folder / re.sub(r"[_.]", "-", wheel.name.partition("-")[0]).lower()
        project.mkdir(exist_ok=True)
        shutil.move(wheel, project)
