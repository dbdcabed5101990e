"""A stack's part of the Compose project: each companion with its pen, and the rest of the agent's keys."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen import companion as pens
from shepdog_sidecar.pen.addresses import PEN_V4
from shepdog_sidecar.policy.masking import looks_secret
from shepdog_sidecar.policy.secrets import placeholder
from shepdog_sidecar.runtime.docker.companions import keys
from shepdog_sidecar.runtime.docker.companions.config import replaced
from shepdog_sidecar.runtime.docker.companions.service import FRESH, Service, fresh_volume
from shepdog_sidecar.runtime.docker.companions.stack import Stack
from shepdog_sidecar.runtime.environment import read_env_file
from shepdog_sidecar.runtime.mounts import Mount, covers

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.plan import Plan

COMPANION, PEN = "companion-", "pen-"
# Others, such as `ssh`, belong to the machine that builds.
_PORTABLE_BUILD = {"context", "dockerfile", "dockerfile_inline", "args", "target", "network", "labels"}

Keys = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """For the template. Each value of a key is YAML."""

    agent: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=lambda: ["NET_RAW"])
    tmpfs: list[str] = field(default_factory=list)
    pens: dict[str, dict[str, str]] = field(default_factory=dict)
    companions: dict[str, dict[str, str]] = field(default_factory=dict)
    # The companions' own.
    volumes: set[str] = field(default_factory=set)


def mounts_of(stack: Stack, companion: Service) -> list[Mount]:
    """A companion writes in no folder of the host, where its data would outlast the run."""
    data = [posixpath.normpath(each) for each in stack.images[companion.name].volumes]

    def holds_data(source: Path, target: str) -> bool:
        # A database's folder most often belongs to its own user, and cannot be listed.
        is_filled = os.access(source, os.R_OK) and source.is_dir() and any(source.iterdir())
        return source.is_dir() and (target in data or not is_filled)

    return [
        Mount(fresh_volume(str(each.source)), each.target)
        if isinstance(each.source, Path) and each.is_writable and holds_data(each.source, each.target)
        else replace(each, options="ro" if isinstance(each.source, Path) else each.options)
        for each in companion.mounts
    ]


@dataclass
class Writer:
    plan: "Plan"
    stack: Stack
    folder: Path
    lasting: bool
    # Paths that no mount may show.
    private: Sequence[Path]
    spell: Callable[[Mount], str]
    # The variables that the project reads. The companions' are added.
    values: dict[str, str]

    def part(self) -> Part:
        stack, agent = self.stack, self.stack.agent
        copied = self._copied(agent, keys.COPIED) | self._to_start(agent, stack.companions)
        part = Part(_spelt(copied), _dropped(agent), agent.tmpfs)
        for number, each in enumerate(stack.companions, 1):
            if self.lasting and stack.is_job(each):
                raise UsageError(
                    f"The service {each.name} runs to its end, which would stop a generated project",
                    "Use `run` or `suite`, or have a service do that work as it starts.",
                )
            mounts = self._mounts(each)
            part.volumes.update(mount.source for mount in mounts if isinstance(mount.source, str))
            part.pens[PEN + each.name] = _spelt(self._pen(each, number))
            part.companions[COMPANION + each.name] = _spelt(self._companion(each, mounts))
        return part

    def _pen(self, companion: Service, number: int) -> Keys:
        numbers = self.stack.numbers
        hosts = {name: PEN_V4 if each == number else pens.address(each) for name, each in numbers.items()}
        hostname = companion.keys.get("hostname") or re.sub(r"[_.]", "-", companion.name)[:63]
        found: Keys = {
            "command": ["companion", str(number)],
            "hostname": _escaped(hostname),
            "extra_hosts": [f"{name}:{each}" for name, each in {_escaped(hostname): PEN_V4, **hosts}.items()],
        }
        if self.lasting:
            test = ["CMD", "test", "-S", str(pens.socket_path(Path(), number))]
            # The agent's pen is the service that builds our image.
            found |= {"healthcheck": {"test": test, "interval": "1s", "retries": 120}, "depends_on": ["pen"]}
        return found

    def _companion(self, companion: Service, mounts: list[Mount]) -> Keys:
        needs = [each for each in self.stack.companions if each.name in companion.needs]
        found = {
            "image": _escaped(companion.image),
            "network_mode": f"service:{PEN}{companion.name}",
            **self._copied(companion, keys.COPIED | keys.COPIED_FOR_COMPANIONS),
            **self._to_start(companion, needs),
            "cap_drop": _escaped(_dropped(companion)),
            "environment": self._environment(companion),
            "volumes": _escaped([*map(self.spell, mounts)]),
            "tmpfs": _escaped(companion.tmpfs),
        }
        if self.lasting:
            found.setdefault("depends_on", {})[PEN + companion.name] = {"condition": "service_healthy"}
            # A run is over by the time that it is stopped, and its data is thrown away.
            found["stop_signal"] = "SIGKILL"
        return {key: each for key, each in found.items() if each or key in companion.keys}

    def _copied(self, service: Service, names: frozenset[str]) -> Keys:
        found = {key: each for key, each in service.keys.items() if key in names and each is not None}
        return dict(self._without_secrets(_escaped(found)))

    def _to_start(self, service: Service, needs: list[Service]) -> Keys:
        """Under `run` the host builds and waits. A lasting project has only Compose."""
        found: Keys = {}
        if self.lasting and needs:
            found["depends_on"] = {
                COMPANION + each.name: {
                    "condition": f"service_{'healthy' if self._is_checked(each) else 'started'}"
                }
                for each in needs
            }
        build = service.keys.get("build") or {}
        if self.lasting and build and build.keys() <= _PORTABLE_BUILD:
            paths = {
                key: build[key] for key in ("context", "dockerfile") if os.path.isabs(build.get(key, ""))
            }
            starts = {"context": self.folder, "dockerfile": build["context"]}
            moved = {key: os.path.relpath(path, starts[key]) for key, path in paths.items()}
            found["build"] = self._without_secrets(_escaped(build | moved))
        return found

    def _is_checked(self, companion: Service) -> bool:
        check = companion.keys.get("healthcheck") or {}
        if check.get("disable") or check.get("test") == ["NONE"]:
            return False
        return bool(check.get("test")) or self.stack.images[companion.name].has_healthcheck

    def _mounts(self, companion: Service) -> list[Mount]:
        mounts = mounts_of(self.stack, companion)
        return mounts + [
            Mount(Path(os.devnull), each.target, "ro")
            if each.kind == "empty_file"
            else Mount(f"{FRESH}.empty", each.target, "ro,nocopy")
            for each in covers(mounts, self.private)
        ]

    def _environment(self, companion: Service) -> dict[str, str]:
        found = {}
        for name, variable in self.stack.variables(companion).items():
            value = variable.value or ""
            if self.plan.proxy_login.is_passed_by(name, value):
                continue
            # The agent could ask a companion for what --secret keeps from it.
            for secret, held in self.plan.secrets.items():
                value = value.replace(held, placeholder(secret, held)) if held else value
            is_plain = variable.is_literal or value in map(self._placeholder, self.plan.secrets)
            found[name] = _escaped(value) if is_plain else self._refer(name, value, companion.name)
        return found

    def _placeholder(self, secret: str) -> str:
        return placeholder(secret, self.plan.secrets[secret])

    def _refer(self, name: str, value: str, owner: str) -> str:
        variable = re.sub(r"\W", "_", name) if self.lasting else f"SHEPDOG_VALUE_{len(self.values)}"
        if self.values.get(variable, value) != value:
            variable = re.sub(r"\W", "_", f"{owner.upper()}_{name}")
        self.values[variable] = value
        return f"${{{variable}?set it before starting}}"

    def _without_secrets(self, value: Any) -> Any:
        """A secret that Compose interpolated, as in `--requirepass ${PASSWORD}`, is a variable again."""
        if not self.lasting:
            return value
        dotenv = self.stack.file.with_name(".env")
        known = {**(read_env_file(dotenv) if dotenv.is_file() else {}), **os.environ}
        for name in dict.fromkeys(re.findall(r"\$\{?(\w+)", self.stack.text)):
            held = known.get(name) or ""
            is_secret = looks_secret(name, held) and held not in self.stack.text
            if is_secret and (changed := replaced(value, _escaped(held), "\0")) != value:
                value = replaced(changed, "\0", self._refer(name, held, "compose"))
        return value


def _dropped(service: Service) -> list[str]:
    return [*dict.fromkeys(["NET_RAW", *(service.keys.get("cap_drop") or ())])]


def _escaped(value: Any) -> Any:
    return replaced(value, "$", "$$")


def _spelt(service: Keys) -> dict[str, str]:
    return {key: _flow(value) for key, value in service.items()}


def _flow(value: Any) -> str:
    """On one line. All text is quoted, since YAML readers differ on which words are numbers."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_flow(str(key))}: {_flow(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str):
        return yaml.safe_dump(value, default_style='"', width=float("inf")).strip()
    return json.dumps(value)
