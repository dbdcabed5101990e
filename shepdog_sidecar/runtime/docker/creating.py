"""Making a project's containers through the engine's API, which spares `run` a Compose process.

It reads the file that Compose would, and knows only the keys that our own template writes. A project with the
user's own services may have any key, so that one goes to Compose.
"""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import docker
import yaml
from docker.errors import APIError, NotFound

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.runtime.docker import engine
from shepdog_sidecar.runtime.docker.compose import SERVICE_LABEL
from shepdog_sidecar.runtime.docker.project import COMPOSE_FILE

# docker-py has Compose's names for these.
_OF_THE_HOST = {"cap_add", "cap_drop", "dns", "dns_search", "extra_hosts", "init", "mem_limit"}
_OF_THE_HOST |= {"memswap_limit", "pids_limit", "read_only", "security_opt", "sysctls", "tmpfs"}
_OF_THE_CONTAINER = {"image", "command", "entrypoint", "environment", "hostname", "user", "working_dir"}
# The images are here by now, and the caller chooses the order of starting.
_NOT_NEEDED = {"pull_policy", "depends_on"}
_REFERENCE = re.compile(r"\$\$|\$\{(\w+)[^}]*\}")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Creator:
    def __init__(
        self, client: docker.DockerClient, folder: Path, name: str, values: Mapping[str, str]
    ) -> None:
        self._api = client.api
        self._folder = folder
        self._name = name
        self._project = _expanded(yaml.load((folder / COMPOSE_FILE).read_bytes(), _LOADER), values)
        self._volumes: dict[str, str] = {}
        self._made: dict[str, str] = {}

    def create(self) -> None:
        """Make every container, and start none."""
        services = [*self._project["services"]]
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._make_volume, self._project["volumes"]))
            pen = pool.submit(self._make_container, "pen")
            rest = pool.map(self._make_container, [each for each in services if each not in ("pen", "agent")])
            pen.result()
            # It names the pen's network.
            self._make_container("agent")
            list(rest)

    def _make_volume(self, name: str) -> None:
        keys = self._project["volumes"][name]
        if not keys.get("external"):
            made = self._api.create_volume(f"{self._name}_{name}", labels=keys["labels"])
            self._volumes[name] = made["Name"]
            return
        try:
            self._volumes[name] = self._api.inspect_volume(name)["Name"]
        except NotFound as error:
            raise HarnessError(
                f"Docker has no volume {name}", f"Make it with: docker volume create {name}"
            ) from error

    def _make_container(self, service: str) -> None:
        keys = {
            key: value for key, value in self._project["services"][service].items() if key not in _NOT_NEEDED
        }
        logging = keys.pop("logging")
        host = self._api.create_host_config(
            binds=[*map(self._bind, keys.pop("volumes"))],
            network_mode=self._network(keys.pop("network_mode", None), keys.pop("networks", None)),
            log_config={"Type": logging["driver"], "Config": logging.get("options", {})},  # type: ignore[arg-type]
            **{key: keys.pop(key) for key in _OF_THE_HOST & keys.keys()},
        )
        own = {
            "labels": {**keys.pop("labels"), SERVICE_LABEL: service},
            "stop_timeout": int(keys.pop("stop_grace_period").removesuffix("s")),
            "healthcheck": {"test": ["NONE"]} if keys.pop("healthcheck", {}).get("disable") else None,
            **{key: keys.pop(key) for key in _OF_THE_CONTAINER & keys.keys()},
        }
        if keys:
            raise NotImplementedError(f"The template's {', '.join(keys)} would be lost on the {service}")
        try:
            made = self._api.create_container(
                name=f"{self._name}-{service}", host_config=host, detach=True, use_config_proxy=False, **own
            )
        except APIError as error:
            raise HarnessError(
                f"The engine could not make the {service}: {engine.explain(error)}",
                "Check the run's options." if service == "agent" else "Run `shepdog-sidecar doctor`.",
            ) from error
        self._made[service] = made["Id"]

    def _bind(self, mount: str) -> str:
        source, _, rest = mount.partition(":")
        return f"{self._volumes.get(source) or os.path.abspath(self._folder / source)}:{rest}"

    def _network(self, mode: str | None, networks: list[str] | None) -> str:
        if networks:
            return str(self._project["networks"][networks[0]]["name"])
        kind, _, service = str(mode).partition(":")
        return f"container:{self._made[service]}" if kind == "service" else kind


def _expanded(value: Any, values: Mapping[str, str]) -> Any:
    """As Compose does it: in values, and not in keys."""
    if isinstance(value, dict):
        return {key: _expanded(each, values) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, values) for each in value]
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: values[found[1]] if found[1] else "$", value)
    return value
