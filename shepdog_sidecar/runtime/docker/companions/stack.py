"""The agent's service and its companions, and the options of `run` that the agent's service stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen.companion import MAX_COMPANIONS
from shepdog_sidecar.policy.masking import looks_secret
from shepdog_sidecar.policy.names import as_address
from shepdog_sidecar.runtime.docker.companions.config import Config, resolve
from shepdog_sidecar.runtime.docker.companions.service import Service, read_service
from shepdog_sidecar.runtime.environment import Variable
from shepdog_sidecar.runtime.mounts import Mount
from shepdog_sidecar.spec import RunSpec
from shepdog_sidecar.text import read_text

_MAX_FILE_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Found:
    """What the engine says of a companion's image."""

    id: str
    volumes: list[str]
    has_healthcheck: bool


@dataclass(frozen=True, repr=False, eq=False)
class Stack:
    file: Path
    # As the user wrote it. What is spelt out there may stand in a generated project too.
    text: str
    config: Config
    agent: Service
    # A companion's number is its place here, from 1.
    companions: list[Service]
    # By service. Filled once, so that a suite builds nothing between its trials.
    images: dict[str, Found] = field(default_factory=dict)

    @property
    def everyone(self) -> list[Service]:
        return [self.agent, *self.companions]

    @property
    def numbers(self) -> dict[str, int]:
        """By each name of a companion. A service's own name outranks another's alias."""
        numbered = [*enumerate(self.companions, 1)]
        names = {name: number for number, each in numbered for name in each.names(self.everyone)}
        return names | {each.name.lower(): number for number, each in numbered if each.name.lower() in names}

    @property
    def env_files(self) -> list[Path]:
        """The resolved file no longer names them, so they are sought in the text."""
        named = re.findall(
            r"(?m)(?:env_file:|path:|-|[\[,])\s*[\"']?([\w./-]*(?:\.env\b|\benv\.)[\w.-]*)", self.text
        )
        paths = (self.file.parent / each for each in dict.fromkeys([".env", *named]))
        return [each for each in paths if each.is_file()]

    def is_job(self, companion: Service) -> bool:
        return any(each.needs.get(companion.name) for each in self.everyone)

    def applied(self, spec: RunSpec) -> RunSpec:
        """An option that the user gave wins over the file."""
        keys = self.agent.keys
        entrypoint, command = spec.entrypoint, [*spec.command]
        if entrypoint is None:
            command = command or self.agent.words("command") or []
            if (words := self.agent.words("entrypoint")) is not None:
                entrypoint, command = (words or [""])[0], [*words[1:], *command]
        return replace(
            spec,
            image=self.agent.image,
            entrypoint=entrypoint,
            command=command,
            caller=spec.caller or self.agent.name,
            user=spec.user or keys.get("user"),
            workdir=spec.workdir or keys.get("working_dir"),
            memory=spec.memory or keys.get("mem_limit"),
            read_only=spec.read_only or bool(keys.get("read_only")),
            add_host=[*self._extra_hosts(), *spec.add_host],
        )

    def _extra_hosts(self) -> list[str]:
        """Not those for `host-gateway`: an --allow of host.docker.internal brings that one."""
        hosts = self.agent.keys.get("extra_hosts") or []
        entries = [f"{name}:{each}" for name, each in hosts.items()] if isinstance(hosts, dict) else hosts
        return [each for each in entries if as_address(re.split("[:=]", each, maxsplit=1)[-1].strip("[]"))]

    def mounts(self, given: Sequence[Mount]) -> list[Mount]:
        taken = {each.target for each in given}
        return [*(each for each in self.agent.mounts if each.target not in taken), *given]

    def variables(self, service: Service) -> dict[str, Variable]:
        found = {}
        for name, value in service.environment.items():
            is_secret = looks_secret(name, value) and not self._opens_a_companion(value)
            found[name] = Variable(value, is_secret, is_literal=not is_secret and value in self.text)
        return found

    def _opens_a_companion(self, value: str) -> bool:
        """A password such as `example` guards only a run's database. Masked, it would garble the record."""
        if value not in self.text:
            return False
        if url := re.fullmatch(r"[\w+.-]+://(?:[^/@]*@)?([\w.-]+)(?:[:/][^@]*)?", value):
            return url[1].lower() in self.numbers
        return not looks_secret("", value) and any(
            value in (*each.environment.values(), *(each.words("command") or ())) for each in self.companions
        )


def read_stack(file: Path, name: str | None) -> Stack:
    text = read_text(file, _MAX_FILE_BYTES)
    config = resolve(file, name)
    services: dict[str, Service] = {}
    wanted = [str(name)]
    for each in wanted:
        if each not in config["services"]:
            raise UsageError(f"{file} has no service {each}, which {name} depends on", "Add it.")
        services[each] = read_service(file, config, each)
        wanted += [other for other in services[each].needs if other not in wanted]
    agent = services.pop(str(name))
    if len(services) > MAX_COMPANIONS:
        raise UsageError(f"{name} depends on over {MAX_COMPANIONS} services", "Leave some out.")
    return Stack(file, text, config, agent, [services[each] for each in sorted(services)])
