"""What a local agent sees of the host: the arguments for bubblewrap."""

import os
import shutil
import subprocess
import sys
from glob import glob
from hashlib import sha256
from pathlib import Path

from shepdog_sidecar.afterwards import MEETING, REPOSITORY
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen import addresses, trust
from shepdog_sidecar.runtime.cache import cache_folder, cached
from shepdog_sidecar.runtime.mounts import Cover, Mount, check_source, covers, live_sockets, pins_above
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.settings import Places
from shepdog_sidecar.shipped import PACKAGE, SHIPPED

# Each starts empty. /run and /var/tmp are where the host's Unix sockets live.
_EMPTIED = ("/tmp", "/run", "/var/tmp", "/var/run")
_NOT_SHARED = ("proc", "dev", "sys", "tmp", "run")
# These start empty too. Mounts come and go there, and bubblewrap fails if one goes as it binds it.
_ENGINES = ("docker", "containerd", "containers", "kubelet")
_SYSTEM_STORES = ("/etc/ssl", "/etc/pki", "/usr/lib/ssl")
_NSS_FOLDERS = ("/usr/lib*", "/usr/lib/*-linux-*", "/usr/lib/*-linux-*/nss")


def sandbox_arguments(
    plan: Plan, records: Path, places: Places, launcher: Path, caches: list[str], *, for_check: bool = False
) -> list[str]:
    home = Path(plan.spec.workdir or ".").resolve()
    if not home.is_dir():
        raise UsageError(f"There is no folder {home}", "Give another --workdir.")
    check_source(home, f"The working folder {home}")
    given = [Mount(home, str(home)), *plan.mounts]
    if any(isinstance(mount.source, str) for mount in given):
        raise UsageError("--local has no named volumes", "Mount a folder, as in -v ./data:/data")
    prefixes = _prefixes(plan.spec.command[0], home)
    # An interpreter may live in a folder that is emptied, as a virtual environment in /tmp does.
    kept = [
        Mount(each, str(each), "ro") for each in prefixes if is_emptied(each) and str(each) not in _EMPTIED
    ]

    # The second user namespace has no power over the network namespace, which belongs to the first.
    arguments = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid()), "--cap-drop", "ALL"]
    arguments += ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--new-session"]
    arguments += ["--chdir", REPOSITORY if for_check and plan.checks.files else str(home)]
    arguments += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"]
    # A real root keeps its file permissions there, with or without capabilities.
    arguments += ["--ro-bind", "/proc/sys", "/proc/sys"]
    arguments += host_view()
    for folder in _EMPTIED:
        arguments += [] if os.path.islink(folder) else ["--tmpfs", folder]
    arguments += caches
    for mount in (*kept, *given):
        arguments += ["--bind" if mount.is_writable else "--ro-bind", str(mount.source), mount.target]

    private = [records, *plan.private_files]
    hiding, guarding = covers([*kept, *given], private), _guards(given)
    # A folder that is pinned later would hide what was mounted inside it.
    pins = {each.target: each for each in (*hiding, *guarding) if each.kind == "pinned"}
    for target in sorted(pins):
        arguments += ["--bind", str(pins[target].source), target]
    for each in guarding:
        arguments += [] if each.kind == "pinned" else ["--ro-bind", str(each.source), each.target]
    for target, file in _stores(prefixes, launcher).items():
        if os.path.isfile(target):
            arguments += ["--ro-bind", str(places.trust / file), target]
    for each in hiding:
        arguments += [] if each.kind == "pinned" else _emptied(each.source, each.target)
    for path in {*(each.resolve() for each in private), *live_sockets()}:
        if not is_emptied(path) and not any(
            path.is_relative_to(each) for each in (home, "/dev", records / "x")
        ):
            arguments += _emptied(path, str(path))

    # The host's search domains would be added to the names that the agent asks for.
    resolver = places.config / "resolv.conf"
    resolver.write_text(f"nameserver {addresses.PEN_V4}\n")
    # A name in the host's own file would reach the sidecar as a bare address.
    hosts = places.config / "hosts"
    hosts.write_text("127.0.0.1 localhost\n::1 localhost\n")
    for source, target in {
        hosts: os.path.realpath("/etc/hosts"),
        resolver: os.path.realpath("/etc/resolv.conf"),
        launcher: "/.shepdog/bin/launcher",
        places.ca: trust.CA,
        places.bundle: trust.BUNDLE,
    }.items():
        arguments += ["--ro-bind", str(source), target]
    if plan.checks.files:
        arguments += ["--bind", str(places.repository), REPOSITORY]
    if for_check:
        arguments += ["--unshare-net", "--ro-bind", str(places.check_socket.parent), MEETING]
    return arguments


def host_view() -> list[str]:
    """The host's files, read-only."""
    engines = {Path("/var/lib", name).resolve() for name in _ENGINES if os.path.isdir(f"/var/lib/{name}")}

    def share(path: Path) -> list[str]:
        if path.is_symlink():
            return ["--symlink", os.readlink(path), str(path)]
        if path in engines:
            return ["--tmpfs", str(path)]
        if any(each.is_relative_to(path) for each in engines) and os.access(path, os.R_OK):
            inside = [word for each in path.iterdir() for word in share(each)]
            return ["--tmpfs", str(path), *inside, "--remount-ro", str(path)]
        return ["--ro-bind-try", str(path), str(path)]

    return [word for each in Path("/").iterdir() if each.name not in _NOT_SHARED for word in share(each)]


def _emptied(source: Path, target: str) -> list[str]:
    return (
        ["--tmpfs", target, "--remount-ro", target] if source.is_dir() else ["--ro-bind", os.devnull, target]
    )


def _guards(mounts: list[Mount]) -> list[Cover]:
    """The sidecar and the evaluator run from the host's files, which may be in the working folder."""
    ours = {Path(each).resolve() for each in (sys.prefix, sys.base_prefix, PACKAGE, SHIPPED / "iptables")}
    ours.add(cache_folder().resolve())
    guards = []
    for mount in mounts:
        for path in sorted(ours) if mount.is_writable else ():
            if path != mount.source and path.is_relative_to(mount.source):
                target = f"{mount.target}/{path.relative_to(mount.source)}"
                guards += [*pins_above(path, mount), Cover("read_only", path, target)]
    return guards


def is_emptied(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _EMPTIED)


def _prefixes(program: str, home: Path) -> list[Path]:
    """The installation that the program belongs to, such as a virtual environment, and the one behind it."""
    found = shutil.which(os.path.join(home, program) if "/" in program else program)
    paths = {Path(os.path.abspath(found)), Path(found).resolve()} if found else set()
    return sorted({path.parent.parent.resolve() for path in paths if path.parent.name == "bin"})


def _stores(prefixes: list[Path], launcher: Path) -> dict[str, str]:
    """The system's trust stores and those of the agent's installation. The whole host is too large."""
    own = [each for each in prefixes if str(each) not in ("/", "/usr")]
    folders = [
        *_SYSTEM_STORES,
        "/usr/lib/python3/dist-packages/certifi",
        *(path for folder in _NSS_FOLDERS for path in sorted(glob(f"{folder}/{trust.NSS_STORE}"))),
        *(str(each / "lib") for each in own),
    ]
    # Installing a package changes its site-packages folder, which is then searched again.
    sites = [site for each in own for site in each.glob("lib/*/site-packages")]
    key = sha256(repr([folders, trust.STORE_NAMES, [site.stat().st_mtime for site in sites]]).encode())

    def search(result: Path) -> None:
        command = [str(launcher), "--find", *trust.STORE_NAMES, "--", *folders]
        result.write_bytes(subprocess.run(command, capture_output=True, check=False).stdout)

    return trust.stores(cached(f"stores-{key.hexdigest()[:24]}", search).read_bytes())
