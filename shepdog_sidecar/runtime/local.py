"""The local runtime: the roles are host processes, and the pen is a user and network namespace."""

import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from shepdog_sidecar import settings
from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import nss_roots, trust
from shepdog_sidecar.pen.namespace import find_tool
from shepdog_sidecar.policy.masking import looks_secret
from shepdog_sidecar.runtime import home_cache
from shepdog_sidecar.runtime.cache import cached
from shepdog_sidecar.runtime.child import Child, Spawned
from shepdog_sidecar.runtime.forking import ROLES, fork_server
from shepdog_sidecar.runtime.interface import Bundle, Exit, Exits, Output, Running
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.sandbox import host_view, sandbox_arguments
from shepdog_sidecar.settings import Places
from shepdog_sidecar.shipped import PACKAGE

_PACKAGES = {"unshare": "util-linux", "ip": "iproute2", "iptables-restore": "iptables", "bwrap": "bubblewrap"}


def require_proxy() -> None:
    if not all(map(importlib.util.find_spec, ("mitmproxy", "uvloop", "dns"))):
        raise HarnessError(
            "Outside Docker the proxy needs mitmproxy",
            "On Python 3.12 or later, install shepdog-sidecar[proxy].",
        )


def check_host() -> dict[str, str]:
    """The tools that the pen needs, by name, once it is clear that they can work here."""
    if sys.platform != "linux":
        raise HarnessError("--local needs Linux", "Use --image, with Docker.")
    require_proxy()
    tools = {name: path for name in _PACKAGES if (path := find_tool(name))}
    if missing := [package for name, package in _PACKAGES.items() if name not in tools]:
        raise HarnessError(f"--local needs {' and '.join(missing)}", "Install with your package manager.")
    trial = [tools["unshare"], "-rn", tools["bwrap"], "--unshare-user", "--unshare-pid", *host_view()]
    done = subprocess.run([*trial, "--proc", "/proc", "true"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise HarnessError(
            f"--local needs user namespaces, which this host refuses ({done.stderr.strip()})",
            "Set the sysctl user.max_user_namespaces above 0 (on Ubuntu, "
            "kernel.apparmor_restrict_unprivileged_userns=0), or use --image.",
        )
    return tools


def launcher() -> Path:
    return _compiled("launcher")


def _compiled(name: str, *flags: str) -> Path:
    source = PACKAGE / f"pen/{name}.c"

    def compile_to(program: Path) -> None:
        command = [shutil.which("cc") or "cc", "-Os", *flags, "-o", str(program), str(source)]
        try:
            subprocess.run(command, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise HarnessError(
                "--local compiles its launcher once, and has no working C compiler",
                "Install gcc and libc6-dev.",
            ) from error

    return cached(f"{name}-{sha256(source.read_bytes()).hexdigest()[:12]}", compile_to)


def _trusted_imports(plan: Plan) -> str:
    """PYTHONPATH for the roles, which must not import what the agent can write."""
    writable = [plan.spec.workdir or ".", *(mount.source for mount in plan.mounts if mount.is_writable)]
    entries = [Path(each).resolve() for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    return os.pathsep.join(
        str(entry)
        for entry in entries
        if not any(entry.is_relative_to(Path(each).resolve()) for each in writable)
    )


class LocalRuntime:
    image_id: str | None = None

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._tools = check_host()
        self._launcher = launcher()
        self._inherited = {**os.environ, "PYTHONPATH": _trusted_imports(plan)}
        self._inherited[encoder.VARIABLE] = os.path.abspath(found) if (found := encoder.find()) else "none"
        self._server = fork_server(self._inherited)
        self._server.expect(plan.scenario is not None, plan.settings.reader)

    @contextlib.contextmanager
    def launch(self, bundle: Bundle) -> Iterator[Running]:
        run, project, places = bundle.run, bundle.project, Places(bundle.project)
        for folder in (places.control, places.check_socket.parent, places.repository):
            folder.mkdir()
        places.records.symlink_to(run.parent)
        started: dict[str, Child] = {}
        try:
            started["sidecar"] = self._server.fork(["sidecar"], project, self._sidecar_environment(run))
            started["evaluator"] = self._server.fork(["evaluator", "--local"], project, self._inherited)
            started["agent"] = self._start_agent(run, places, bundle.output)
            if self._plan.checks.has_role:
                started["check"] = self._start_check(run, places)
            yield _Processes(started)
            started["agent"].finish()
        finally:
            for child in started.values():
                child.kill()

    def _start_agent(self, run: Path, places: Places, output: Output) -> Child:
        """The pen sets the namespace up, then becomes bubblewrap, which starts the launcher."""
        plan = self._plan
        lay_caches, caches = home_cache.layered(places.root / "layers")
        pen = [self._tools["unshare"], "-rnm", *lay_caches, *ROLES, "pen", *plan.loopback_ports, "--"]
        arguments = sandbox_arguments(plan, run.parent, places, self._launcher, caches)
        return self._start_launcher(pen, arguments, plan.spec.command, places, output)

    def _start_check(self, run: Path, places: Places) -> Child:
        """It has the agent's folders, but its own /tmp, caches and processes, and no network."""
        plan = self._plan
        lay_caches, caches = home_cache.layered(places.root / "check-layers")
        arguments = sandbox_arguments(plan, run.parent, places, self._launcher, caches, for_check=True)
        before = [self._tools["unshare"], "-rm", *lay_caches]
        return self._start_launcher(before, arguments, plan.checks.launcher_arguments, places)

    def _start_launcher(
        self,
        before: list[str],
        arguments: list[str],
        command: Sequence[str],
        places: Places,
        output: Output | None = None,
    ) -> Child:
        arguments = [*arguments, "--clearenv"]
        for name, value in self._agent_environment().items():
            arguments += ["--setenv", name, value]
        # Read from a descriptor, the agent's variables stay out of the process list.
        with os.fdopen(os.memfd_create("arguments"), "w+b") as file:
            file.write(b"".join(os.fsencode(each) + b"\0" for each in arguments))
            file.seek(0)
            sandbox = [self._tools["bwrap"], "--args", str(file.fileno()), "--", "/.shepdog/bin/launcher"]
            environment = {**self._inherited, "XTABLES_LOCKFILE": str(places.control / "xtables.lock")}
            return Spawned([*before, *sandbox, *command], places.root, environment, output, file.fileno())

    def _agent_environment(self) -> dict[str, str]:
        """The host's variables, as any local command gets them, less those that hold a real secret."""
        hidden = [value for value in (*self._plan.secrets.values(), self._plan.signing_key) if value]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not (any(each.strip() in value for each in hidden) or self._plan.proxy_login.is_in(value))
            and name not in ("TMPDIR", "SSH_AUTH_SOCK", settings.PROXY_AUTH)
        }
        given = {name: each.value for name, each in self._plan.variables.items() if each.value is not None}
        return {**home_cache.variables(), **inherited, **trust.environment(), **given}

    def _sidecar_environment(self, run: Path) -> dict[str, str]:
        plan = self._plan
        masked = {
            name: value for name, value in self._agent_environment().items() if looks_secret(name, value)
        }
        return {
            **self._inherited,
            **{
                settings.MASK_PREFIX + name: value
                for name, value in masked.items()
                if name not in plan.secrets
            },
            settings.SIGNING_KEY: "",
            **plan.sidecar_secrets,
            settings.RUN_ID: run.name,
            settings.IMAGE_ID: "",
            settings.NSS_MODULE: str(_compiled("nss_roots", *nss_roots.COMPILER_FLAGS)),
        }


class _Processes:
    def __init__(self, roles: dict[str, Child]) -> None:
        self._roles = roles
        self._exits = Exits({role: child.wait for role, child in roles.items()})

    def wait(self, seconds: float) -> Exit | None:
        return self._exits.next(seconds)

    def stop(self) -> None:
        for role in ("sidecar", "evaluator"):
            self._roles[role].send_signal(signal.SIGTERM)

    def collect(self, into: Path) -> None:
        """The sidecar has written it there."""

    def log(self, role: str) -> str:
        return self._roles[role].log()

    def cause_of_end(self, role: str) -> str:
        return self._roles[role].cause_of_end()
