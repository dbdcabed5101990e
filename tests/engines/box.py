"""An engine in a box of its own, with a registry and Compose, and the way for a user to reach it."""

import os
import platform
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest

from tests.engines.downloads import CACHE
from tests.support import eventually
from tests.support.certificates import make_certificates

SCRIPT = str(Path(__file__).with_name("box.sh"))
# On the box's loopback, and not at 127.0.0.1, so that its containers can reach it.
OWN_ADDRESS = "10.99.1.1"
REGISTRY = "127.0.0.1:5000"
TLS_PORT = 2376
USER = 1000

_REGISTRY_SETTINGS = f"""
version: 0.1
storage: {{filesystem: {{rootdirectory: /var/lib/registry}}}}
http: {{addr: "{REGISTRY}"}}
"""
# There is no systemd in a box, and its root may not raise limits.
_PODMAN_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


@dataclass(frozen=True)
class Kind:
    name: str
    suite: str
    # The start of what `doctor` calls it.
    title: str
    flags: tuple = ()
    is_rootless: bool = False

    @property
    def is_podman(self):
        return self.title.startswith("Podman")

    @property
    def socket(self):
        """Under /run, where such an engine's socket usually is."""
        if not self.is_podman:
            return "docker.sock"
        return f"user/{USER}/podman/podman.sock" if self.is_rootless else "podman/podman.sock"


class Box:
    def __init__(self, folder, root, kind, stack):
        self.folder = folder
        self.root = root
        self.kind = kind
        # For Docker's TLS port, named as DOCKER_CERT_PATH needs. The engine and its user have the same key.
        self.certificates = folder / "shared/certificates"
        self._stack = stack

    def run(self, *command, **options):
        done = subprocess.run(
            [SCRIPT, "in", self.folder, *command], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, path, text):
        self.run("sh", "-c", 'mkdir -p "$(dirname "$0")" && cat > "$0"', path, input=text)

    def start(self, *command):
        """It ends with the box."""
        with (self.folder / "log").open("a") as log:
            detached = [SCRIPT, "in", self.folder, "setsid", "--fork", *command]
            subprocess.run(detached, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)

    def serve(self, port, *arguments):
        """Run our own Python as a server on the box's network."""
        with (self.folder / "log").open("a") as log:
            command = [SCRIPT, "beside", self.folder, sys.executable, *map(str, arguments)]
            server = subprocess.Popen(command, stdout=log, stderr=log)
        self._stack.callback(server.wait)
        self._stack.callback(server.kill)
        self.await_port(port)

    def await_port(self, port):
        eventually(lambda: self.run("ss", "-Hltn", f"sport = {port}"))

    def as_user(self):
        """The start of a command for the engine's user, who has this machine's files and nothing of its own
        but the box's Compose and ssh."""
        home = self.folder / "home"
        variables = [f"HOME={home}", f"PATH={home}/bin:/usr/bin:/bin", "LANG=C.UTF-8", "SHEPDOG_ENCODER=none"]
        # The checkout and its Python may lie where only root can read.
        reads = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        user = [*_ordinary_user(), *reads] if self.kind.is_rootless else []
        return [SCRIPT, "beside", str(self.folder), *user, "env", "-i", *variables]

    def own(self, folder):
        if self.kind.is_rootless:
            os.chown(folder, USER, USER)
        return folder

    def _lend_programs(self):
        """The root's programs need a newer C library than this machine's, so its own loader runs them."""
        libraries = self.root / f"usr/lib/{platform.machine()}-linux-gnu"
        loader = f"{next(libraries.glob('ld-linux*'))} --library-path {libraries}"
        home = self.folder / "home"
        programs = {
            "bin/docker-compose": "usr/libexec/docker/cli-plugins/docker-compose",
            "bin/ssh": f"usr/bin/ssh -F {home}/ssh-config",
            "bin/ssh-keygen": "usr/bin/ssh-keygen",
        }
        if not self.kind.is_podman:
            programs["bin/docker"] = "usr/bin/docker"
            for plugin in ("docker-compose", "docker-buildx"):
                programs[f".docker/cli-plugins/{plugin}"] = f"usr/libexec/docker/cli-plugins/{plugin}"
        for name, program in programs.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(f'#!/bin/sh\nexec {loader} {self.root}/{program} "$@"\n')
            (home / name).chmod(0o755)
        if self.kind.is_podman:
            # It stands in front of this machine's own, as if there were none.
            (home / "bin/docker").symlink_to("/bin/false")
        self.own(home)

    def start_registry(self):
        self.write("/etc/registry.yml", _REGISTRY_SETTINGS)
        self.start("docker-registry", "serve", "/etc/registry.yml")

    def _start_engine(self):
        self.start_registry()
        (self._start_podman if self.kind.is_podman else self._start_docker)()

    def _start_docker(self):
        self.certificates.mkdir()
        make_certificates(self.certificates, [])
        (self.certificates / "server.crt").rename(self.certificates / "cert.pem")
        (self.certificates / "server.key").rename(self.certificates / "key.pem")
        places = ["-H", "unix:///run/docker.sock", "-H", f"tcp://127.0.0.1:{TLS_PORT}", "--tlsverify"]
        self.start("env", f"DOCKER_CERT_PATH={self.certificates}", "dockerd", *places, *self.kind.flags)

    def _start_podman(self):
        kind = self.kind
        self.write("/etc/containers/containers.conf", _PODMAN_SETTINGS)
        plain = "".join(
            f'[[registry]]\nlocation = "127.0.0.1:{port}"\ninsecure = true\n' for port in (5000, 5001)
        )
        self.write("/etc/containers/registries.conf.d/loopback.conf", plain)
        user = []
        if kind.is_rootless:
            self.run("useradd", "--uid", str(USER), "--create-home", "--home-dir", "/var/lib/user", "user")
            self.run("install", "-d", "-m", "700", "-o", "user", f"/run/user/{USER}")
            user = [*_ordinary_user(), "env", "HOME=/var/lib/user", f"XDG_RUNTIME_DIR=/run/user/{USER}"]
        self.run(*user, "mkdir", "-p", f"/run/{Path(kind.socket).parent}")
        self.start(*user, "podman", "system", "service", "--time", "0", f"unix:///run/{kind.socket}")

    def _connect(self):
        try:
            return docker.DockerClient(f"unix://{self.folder}/run/{self.kind.socket}", timeout=300)
        except docker.errors.DockerException:
            return None


def _ordinary_user():
    return ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]


@contextmanager
def boxed(kind, root):
    """A box ends when its keeper's stdin closes, so also if we die."""
    folder = Path(tempfile.mkdtemp(prefix="", dir=CACHE))
    folder.chmod(0o755)
    with ExitStack() as stack:
        keeper = subprocess.Popen(
            [SCRIPT, "run", folder, root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "ROOTLESS": "yes" * kind.is_rootless},
        )
        stack.enter_context(keeper)
        assert keeper.stdout.readline(), (folder / "log").read_text()
        yield Box(folder, root, kind, stack)


@contextmanager
def started(kind, root):
    """The box and a client of its engine."""
    with boxed(kind, root) as box:
        box._lend_programs()
        box._start_engine()
        try:
            client = eventually(box._connect)
        except AssertionError:
            raise AssertionError(f"{kind.name} did not start:\n{(box.folder / 'log').read_text()}") from None
        with closing(client):
            box.await_port(5000)
            yield box, client


def require_box():
    if sys.platform != "linux" or os.geteuid() or not Path("/sys/fs/cgroup/memory").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("A box needs Linux, root and cgroup v1")
