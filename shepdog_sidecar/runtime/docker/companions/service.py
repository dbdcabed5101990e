"""One service of the resolved file. Compose 1.29 and later ones spell several keys differently."""

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import as_address, is_loopback, normal_host
from shepdog_sidecar.runtime.docker.companions.config import Config
from shepdog_sidecar.runtime.docker.companions.keys import REMEDY, check_keys
from shepdog_sidecar.runtime.mounts import Mount, check_source
from shepdog_sidecar.text import shown

BUILT = "shepdog-sidecar-built"
# Starts the name of a volume that is made for one run.
FRESH = "shepdog-fresh-"


@dataclass(frozen=True, repr=False)
class Service:
    name: str
    image: str
    # As Compose gives them, with the limits under `deploy` moved to the keys that say the same.
    keys: dict[str, Any]
    environment: dict[str, str]
    mounts: list[Mount]
    tmpfs: list[str]
    # The services that it depends on, each with whether that one must have run to its end.
    needs: dict[str, bool]

    def words(self, key: str) -> list[str] | None:
        value = self.keys.get(key)
        try:
            return shlex.split(value) if isinstance(value, str) else value
        except ValueError as error:
            raise UsageError(f"The {key} of {self.name} has an open quote", "Close it.") from error

    @property
    def links(self) -> list[tuple[str, str]]:
        """Each is a service, and another name for it."""
        return [(each.partition(":")[0], each.rpartition(":")[2]) for each in self.keys.get("links") or ()]

    def names(self, everyone: "list[Service]") -> list[str]:
        """All that it answers to on a Compose network."""
        names = [self.name, self.keys.get("container_name"), self.keys.get("hostname")]
        networks = self.keys.get("networks")
        for network in networks.values() if isinstance(networks, dict) else ():
            names += (network or {}).get("aliases") or ()
        names += [alias for each in everyone for service, alias in each.links if service == self.name]
        hosts = dict.fromkeys(normal_host(each) for each in names if each)
        return [
            each
            for each in hosts
            if re.fullmatch(r"[a-z0-9_.-]+", each) and not (is_loopback(each) or as_address(each))
        ]


def read_service(file: Path, config: Config, name: str) -> Service:
    keys = dict(config["services"][name])
    check_keys(name, keys)
    limits = ((keys.get("deploy") or {}).get("resources") or {}).get("limits") or {}
    for key, limit in (("mem_limit", "memory"), ("cpus", "cpus"), ("pids_limit", "pids")):
        if limits.get(limit):
            keys.setdefault(key, limits[limit])
    environment = {
        key: str(each) for key, each in (keys.get("environment") or {}).items() if each is not None
    }
    volumes = [_long_form(each) for each in keys.get("volumes") or ()]
    tmpfs = keys.get("tmpfs") or []
    tmpfs = [tmpfs] if isinstance(tmpfs, str) else tmpfs
    tmpfs = [*tmpfs, *(each["target"] for each in volumes if each["type"] == "tmpfs")]
    mounts = [_mount(config, name, each) for each in volumes if each["type"] != "tmpfs"]
    mounts += _files(config, name, keys)
    for target in (*(each.target for each in mounts), *tmpfs):
        if target == "/" or f"{target}/".startswith("/.shepdog/"):
            raise UsageError(f"The service {name} has a mount on {shown(target)}", "Mount it somewhere else.")
    needs = {each.partition(":")[0]: False for each in keys.get("links") or ()}
    for other, how in (keys.get("depends_on") or {}).items():
        if other in config["services"] or how.get("required") is not False:
            needs[other] = how.get("condition") == "service_completed_successfully"
    image = keys.get("image") or f"{BUILT}:{name[:100].lstrip('.-')}-{_digest(os.path.abspath(file))}"
    return Service(name, image, keys, environment, mounts, tmpfs, needs)


def fresh_volume(*identity: str) -> str:
    return FRESH + _digest("\0".join(identity))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _long_form(volume: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(volume, dict):
        return volume
    source, target, options, *_ = [*volume.split(":"), "", ""]
    if not target.startswith("/"):
        return {"type": "volume", "target": source}
    kind = "bind" if source.startswith("/") else "volume"
    return {"type": kind, "source": source, "target": target, "read_only": "ro" in options.split(",")}


def _mount(config: Config, name: str, volume: dict[str, Any]) -> Mount:
    kind, source, target = volume["type"], volume.get("source"), _target(name, volume["target"])
    options = "ro" if volume.get("read_only") else ""
    if kind == "bind":
        path = _source(name, str(source))
        # Docker would make the folder, as root, and it would then keep what each run left.
        return Mount(path if path.exists() else fresh_volume(str(path)), target, options)
    if kind != "volume" or (volume.get("volume") or {}).get("subpath"):
        what = "with a subpath" if kind == "volume" else f"of type {kind}"
        raise UsageError(f"The service {name} has a mount {what} on {shown(target)}", REMEDY)
    declared = (config.get("volumes") or {}).get(source) or {}
    if declared.get("external") and options:
        return Mount(str(declared.get("name") or source), target, options)
    return Mount(f"{FRESH}{source}" if source else fresh_volume(name, target), target, options)


def _files(config: Config, name: str, keys: dict[str, Any]) -> Iterator[Mount]:
    for kind, folder in (("secrets", "/run/secrets"), ("configs", "/")):
        for each in keys.get(kind) or ():
            use = each if isinstance(each, dict) else {"source": each}
            file = ((config.get(kind) or {}).get(use["source"]) or {}).get("file")
            if not file or not (path := _source(name, file)).exists():
                raise UsageError(
                    f"The service {name} has {shown(use['source'])} among its {kind}, with no file",
                    "Give it a `file:` that exists.",
                )
            yield Mount(path, _target(name, posixpath.join(folder, use.get("target") or use["source"])), "ro")


def _source(name: str, source: str) -> Path:
    path, what = Path(source).resolve(), f"The mount of {shown(source, 200)} in the service {name}"
    # An engine on another machine has its socket where this one may have nothing.
    if path.name in ("docker.sock", "podman.sock"):
        raise UsageError(f"{what} is the Docker socket, which is a way out of the pen", REMEDY)
    check_source(path, what)
    return path


def _target(name: str, target: str) -> str:
    if ":" in target:
        raise UsageError(
            f"The service {name} has a mount on {shown(target)}", "Give it a path with no colon."
        )
    return posixpath.normpath("/" + target.lstrip("/"))
