"""The Docker runtime: the roles are the services of a Compose project."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Thread

import docker
from docker.errors import APIError, NotFound

from shepdog_sidecar import settings
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import host_loopback
from shepdog_sidecar.runtime.docker import carrier, compose, engine, images, sharing, streams
from shepdog_sidecar.runtime.docker.companions.images import obtain
from shepdog_sidecar.runtime.docker.companions.project import mounts_of
from shepdog_sidecar.runtime.docker.companions.start import Companions
from shepdog_sidecar.runtime.docker.creating import Creator
from shepdog_sidecar.runtime.docker.project import Images, write_compose_file
from shepdog_sidecar.runtime.docker.pull import pull_agent
from shepdog_sidecar.runtime.docker.removal import remove_labelled
from shepdog_sidecar.runtime.docker.stores import find_stores
from shepdog_sidecar.runtime.host_services import dialled_ports, way_from_container
from shepdog_sidecar.runtime.interface import Bundle, Exit, Exits, Output, Running, Say
from shepdog_sidecar.runtime.orphans import watchdog
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.workspace import owner_label, prepare_records

_ROLES = {"pen", "sidecar", "evaluator", "agent"}
_LAST_OUTPUT_SECONDS = 10


def prepare_images(client: docker.DockerClient, image: str, say: Say) -> Images:
    traits = engine.traits(client)
    if not engine.has_image(client, image):
        pull_agent(client, image, say)
    agent = engine.inspect(client, image)
    sidecar = images.sidecar_image(client, say)
    return Images(agent, find_stores(client, agent, sidecar), sidecar, traits)


class DockerRuntime:
    def __init__(self, client: docker.DockerClient, plan: Plan, say: Say) -> None:
        self._client = client
        self._plan = plan
        self._roles = _ROLES | ({"check"} if plan.checks.has_role else set())
        if plan.spec.network:
            engine.check_network(client, plan.spec.network)
        mounts = [*plan.mounts]
        if stack := plan.stack:
            obtain(client, stack, say)
            mounts += [mount for each in stack.companions for mount in mounts_of(stack, each)]
        self._images = found = prepare_images(client, plan.spec.image or "", say)
        self.image_id: str | None = found.agent.id
        self._is_shared = sharing.shares(client, found.sidecar, prepare_records(plan.spec.records))
        self._way_to_host = way_from_container(
            plan, lasting=False, is_shared=self._is_shared, is_desktop=found.engine.is_desktop
        )
        for source in {mount.source for mount in mounts} - {Path(os.devnull)}:
            # Docker Desktop refuses a folder that it does not share, in words of its own.
            if isinstance(source, Path) and not found.engine.is_desktop:
                sharing.check_mount(client, found.sidecar, source, is_near=self._is_shared)

    @contextlib.contextmanager
    def launch(self, bundle: Bundle) -> Iterator[Running]:
        with watchdog(bundle.run.parent), self._containers(bundle) as running:
            yield running

    @contextlib.contextmanager
    def _containers(self, bundle: Bundle) -> Iterator[Running]:
        client, owner = self._client, owner_label(bundle.project)
        label = f"{engine.LABEL}={owner}"
        carried = there = running = None
        offers = contextlib.ExitStack()
        try:
            if self._way_to_host == settings.HOST_SOCKET:
                socket = bundle.project / settings.HOST_SOCKET
                offers.enter_context(host_loopback.offered(socket, dialled_ports(self._plan)))
            if not self._is_shared:
                carried, there = carrier.send(client, self._images.sidecar, bundle, {engine.LABEL: owner})
            values = write_compose_file(self._plan, self._images, bundle.project, lasting=False, copy=there)
            values |= {settings.RUN_ID: bundle.run.name, settings.IMAGE_ID: self._images.agent.id}
            name = f"shepdog-{secrets.token_hex(6)}"
            create = partial(compose.create, bundle.project, name, values)
            stack, companions = self._plan.stack, None
            if not stack:
                Creator(client, bundle.project, name, values).create()
            elif stack.companions:
                companions = Companions(client, stack, label, bundle.output.say, self._plan.masker.text)
                companions.start(create, bundle.is_stopped)
            else:
                create()
            # Stopped with its companions half up, the run is sealed with no agent.
            with_agent = not (companions and bundle.is_stopped())
            roles, output = self._start(create, label, bundle.output, with_agent)
            is_recording = self._plan.settings.cassette == "record"
            cassette = settings.Places(bundle.project).cassette if is_recording else None
            running = _Containers(client, roles, carried, cassette)
            yield running
            output.join(_LAST_OUTPUT_SECONDS if with_agent else 0)
            if companions:
                companions.tell_of_deaths()
        finally:
            offers.close()
            if running and running.holds_record:
                # The engine may be out of reach, and the error on its way says more than this one would.
                with contextlib.suppress(*engine.FAILURES):
                    remove_labelled(client, label, but=carrier.CARRIER_LABEL)
            else:
                remove_labelled(client, label)

    def _find_roles(self, label: str) -> dict[str, str]:
        found = self._client.api.containers(all=True, filters={"label": label})
        roles = {each["Labels"].get(compose.SERVICE_LABEL): each["Id"] for each in found}
        if not roles.keys() >= self._roles:
            raise HarnessError("A container of this run was removed as it started", "Try again.")
        return {role: roles[role] for role in self._roles}

    def _start(
        self, create: Callable[..., None], label: str, to: Output, with_agent: bool
    ) -> tuple[dict[str, str], Thread]:
        """They were only made so far, so that the agent's output is followed from its first byte."""
        api = self._client.api
        roles = self._find_roles(label)
        # The agent comes last. It joins the pen's network, and Podman fills its volume as the pen starts.
        with ThreadPoolExecutor() as pool:
            list(pool.map(partial(self._start_role, roles), _ROLES - {"agent"}))
        if not self._is_in_pen(roles):
            # Compose 1.29 gives a container an ordinary network if the one to join is not yet running.
            api.remove_container(roles["agent"], v=True)
            create("agent")
            roles = self._find_roles(label)
        output = streams.attach(self._client, roles["agent"], to.stdout, to.stderr)
        try:
            if not self._is_in_pen(roles):
                raise HarnessError("Compose did not put the agent in the pen", "Use a later Compose.")
            if with_agent:
                self._start_role(roles, "agent")
            # Podman fills the volumes that these two share as the agent starts.
            if with_agent and "check" in roles:
                self._start_role(roles, "check")
        except HarnessError:
            # A pen that fails has told the sidecar why, and the evaluator will pass that on.
            if api.inspect_container(roles["pen"])["State"]["Running"]:
                raise
        return roles, output

    def _is_in_pen(self, roles: dict[str, str]) -> bool:
        mode = self._client.api.inspect_container(roles["agent"])["HostConfig"]["NetworkMode"]
        return str(mode).startswith("container:")

    def _start_role(self, roles: dict[str, str], role: str) -> None:
        try:
            self._client.api.start(roles[role])
        except APIError as error:
            raise HarnessError(
                f"The engine could not start the {role}: {engine.explain(error)}",
                "Check the run's options." if role == "agent" else "Run `shepdog-sidecar doctor`.",
            ) from error


class _Containers:
    def __init__(
        self,
        client: docker.DockerClient,
        roles: dict[str, str],
        carried: carrier.Carrier | None,
        cassette: Path | None,
    ) -> None:
        self._api = client.api
        self._roles = roles
        self._carried = carried
        self._cassette = cassette
        self._exits = Exits({role: partial(self._exit_code, role) for role in roles})
        # Whether the only copy of the record is on the engine.
        self.holds_record = carried is not None

    def _exit_code(self, role: str) -> int:
        try:
            return int(self._api.wait(self._roles[role])["StatusCode"])
        except engine.FAILURES:
            return -1

    def wait(self, seconds: float) -> Exit | None:
        return self._exits.next(seconds)

    def stop(self) -> None:
        for role in ("sidecar", "evaluator"):
            with contextlib.suppress(APIError):
                self._api.kill(self._roles[role], "SIGTERM")

    def collect(self, into: Path) -> None:
        if self._carried:
            self._carried.collect_record(into)
            if self._cassette:
                self._carried.collect_cassette(self._cassette)
            self.holds_record = False

    def log(self, role: str) -> str:
        try:
            return str(self._api.logs(self._roles[role], tail=50).decode(errors="replace"))
        except APIError:
            return ""

    def cause_of_end(self, role: str) -> str:
        # The agent's container outlasts the evaluator, and the engine tells of memory only once it has ended.
        with contextlib.suppress(*engine.FAILURES):
            self._api.wait(self._roles[role], _LAST_OUTPUT_SECONDS)
        try:
            state = self._api.inspect_container(self._roles[role])["State"]
        except NotFound:
            return "its container was removed"
        return f"exit {state['ExitCode']}{', out of memory' if state['OOMKilled'] else ''}"
