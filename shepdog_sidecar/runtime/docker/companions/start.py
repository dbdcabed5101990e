"""Starting a run's companions, each after those that it depends on, and waiting until all are ready."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import docker
from docker.errors import APIError

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.companion import READY
from shepdog_sidecar.runtime.docker import compose, engine
from shepdog_sidecar.runtime.docker.companions.project import COMPANION, PEN
from shepdog_sidecar.runtime.docker.companions.service import Service
from shepdog_sidecar.runtime.docker.companions.stack import Stack
from shepdog_sidecar.runtime.interface import Say
from shepdog_sidecar.text import shown

READY_SECONDS = 600
_TICK_SECONDS = 0.1
_RECHECK_SECONDS = 0.3
_LINES_SHOWN = 10


class Companions:
    def __init__(
        self, client: docker.DockerClient, stack: Stack, label: str, say: Say, mask: Callable[[str], str]
    ) -> None:
        self._api = client.api
        self._stack = stack
        self._label = label
        self._say = say
        self._mask = mask
        self._containers: dict[str, str] = {}
        # By container: the health check that was last begun in it, and when.
        self._checks: dict[str, tuple[str, float]] = {}

    def start(self, create: Callable[..., None], is_stopped: Callable[[], bool]) -> None:
        """Also makes all the other containers of the run. Returns early if it `is_stopped`."""
        companions = self._stack.companions
        pens = [PEN + each.name for each in companions]
        # Compose 1.29 gives a container an ordinary network if the one to join is not yet running.
        create(*pens)
        self._find()
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start, pens))
        create()
        self._find()
        deadline = time.monotonic() + READY_SECONDS
        started: set[str] = set()
        waiting = {each.name: each for each in companions}
        while waiting and not is_stopped():
            for name, each in [*waiting.items()]:
                if name in started and self._is_ready(each):
                    del waiting[name]
                elif name not in started and waiting.keys().isdisjoint(each.needs) and self._is_penned(name):
                    self._start(COMPANION + name)
                    started.add(name)
            if waiting and time.monotonic() > deadline:
                late = min(started.intersection(waiting) or waiting)
                raise self._failure(late, f"was not ready in {READY_SECONDS} seconds")
            time.sleep(_TICK_SECONDS if waiting else 0)

    def tell_of_deaths(self) -> None:
        """The agent met a fault that no scenario set, which its verdict alone would not show."""
        for each in self._stack.companions:
            if (state := self._inspect(COMPANION + each.name)["State"])["ExitCode"]:
                self._show_log(COMPANION + each.name)
                self._say(f"The service {each.name} died during the run: {_ending(state)}.")

    def _find(self) -> None:
        found = self._api.containers(all=True, filters={"label": self._label})
        self._containers = {each["Labels"].get(compose.SERVICE_LABEL): each["Id"] for each in found}

    def _id(self, service: str) -> str:
        if service not in self._containers:
            raise HarnessError("A container of this run was removed as it started", "Try again.")
        return self._containers[service]

    def _inspect(self, service: str) -> dict[str, Any]:
        return dict(self._api.inspect_container(self._id(service)))

    def _start(self, service: str) -> None:
        try:
            self._api.start(self._id(service))
        except APIError as error:
            raise HarnessError(
                f"The engine could not start {service}: {engine.explain(error)}", f"Check {self._stack.file}."
            ) from error

    def _is_penned(self, name: str) -> bool:
        if not str(self._inspect(COMPANION + name)["HostConfig"]["NetworkMode"]).startswith("container:"):
            raise HarnessError(f"Compose did not put {name} in its pen", "Use a later Compose.")
        if not self._inspect(PEN + name)["State"]["Running"]:
            self._show_log(PEN + name)
            raise HarnessError(f"The pen of {name} died", "Run `shepdog-sidecar doctor`.")
        return READY.encode() in self._api.logs(self._id(PEN + name))

    def _is_ready(self, companion: Service) -> bool:
        found = self._inspect(COMPANION + companion.name)
        state = found["State"]
        test = (found["Config"].get("Healthcheck") or {}).get("Test") or ["NONE"]
        is_job, is_checked = self._stack.is_job(companion), test[0] != "NONE"
        if not state["Running"]:
            if state["ExitCode"] or (is_checked and not is_job):
                raise self._failure(companion.name, f"ended ({_ending(state)})")
            return True
        if is_job or not is_checked:
            return not is_job
        health = state.get("Health") or {}
        if health.get("Status") == "unhealthy":
            said = " ".join(str((health.get("Log") or [{}])[-1].get("Output", "")).split())
            raise self._failure(
                companion.name, f"is unhealthy ({shown(self._mask(said) or 'its check failed', 200)})"
            )
        return health.get("Status") == "healthy" or self._passes(found["Id"], test)

    def _passes(self, container: str, test: list[str]) -> bool:
        """The engine makes its first check only after `interval`, which every trial would wait out."""
        check, began = self._checks.get(container, ("", 0.0))
        try:
            if check and (result := self._api.exec_inspect(check))["ExitCode"] == 0 and not result["Running"]:
                return True
            if not check or (not result["Running"] and time.monotonic() > began + _RECHECK_SECONDS):
                command = ["/bin/sh", "-c", *test[1:]] if test[0] == "CMD-SHELL" else test[1:]
                check = self._api.exec_create(container, command)["Id"]
                self._checks[container] = check, time.monotonic()
                self._api.exec_start(check, detach=True)
        except APIError:
            # It has just ended, or lacks the program. The engine's own check will say which.
            pass
        return False

    def _show_log(self, service: str) -> None:
        log = self._api.logs(self._id(service), tail=_LINES_SHOWN).decode(errors="replace")
        for line in self._mask(log).splitlines():
            self._say(shown(f"{service.removeprefix(COMPANION)} | {line}", 300))

    def _failure(self, name: str, what: str) -> HarnessError:
        self._show_log(COMPANION + name)
        return HarnessError(
            f"The service {name} {what}, so the agent was not started",
            "It has no way out, empty volumes and read-only folders; see docs/compose.md.",
        )


def _ending(state: dict[str, Any]) -> str:
    return f"exit {state['ExitCode']}{', out of memory' if state['OOMKilled'] else ''}"
