"""Writing the Compose project: the same one for `run` and for `generate`."""

import os
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import jinja2
import yaml

from shepdog_sidecar import settings
from shepdog_sidecar.afterwards import MEETING, REPOSITORY
from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen import addresses, nss_roots, trust
from shepdog_sidecar.policy.upstream import DOCKER_HOST_NAME
from shepdog_sidecar.runtime.docker.check_service import shared_folders
from shepdog_sidecar.runtime.docker.companions.project import Part, Writer
from shepdog_sidecar.runtime.docker.companions.service import FRESH
from shepdog_sidecar.runtime.docker.engine import LABEL, Image, Traits
from shepdog_sidecar.runtime.docker.images import STOCK_BASE
from shepdog_sidecar.runtime.host_services import way_from_container
from shepdog_sidecar.runtime.mounts import Mount, covers
from shepdog_sidecar.runtime.plan import Plan
from shepdog_sidecar.runtime.workspace import owner_label
from shepdog_sidecar.shipped import SHIPPED
from shepdog_sidecar.version import VERSION

COMPOSE_FILE = "compose.yaml"
MAX_PROCESSES = 1024


@dataclass(frozen=True)
class Images:
    agent: Image
    # As `pen.trust.stores` gives them.
    stores: Mapping[str, str]
    sidecar: str
    engine: Traits = field(default_factory=Traits)


class _Reference(str):
    """Text for Compose to expand. In all other text, `$` is escaped."""


def write_compose_file(
    plan: Plan, images: Images, folder: Path, *, lasting: bool, copy: PurePosixPath | None = None
) -> dict[str, str]:
    """Returns the variables that the project reads, with the values that they have now.

    A `lasting` project is the user's to keep: it can build the sidecar, and `clean` leaves it alone.
    `copy` is where an engine that cannot see the folder holds a copy of it, with the records inside.
    """
    spec, records = plan.spec, plan.spec.records.resolve()
    command = agent_command(plan, images.agent, lasting)
    mounts = [*plan.mounts]
    # A rootless engine keeps its volumes, and so the sidecar's sockets, in the user's home.
    storage = [path for path in (images.engine.storage,) if path and os.path.isdir(path)]
    private = [records, folder, *storage, *plan.private_files]
    hidden = covers(mounts, private)
    if hidden and images.engine.is_desktop:
        # There, a mount inside another is reported to vanish some time after the start.
        raise UsageError(
            f"A mount holds {hidden[-1].source}, and Docker Desktop cannot be relied on to hide it",
            "Keep --records, --out and any key outside the mount, or mount a narrower folder.",
        )
    mounts += [Mount(each.source, each.target) for each in hidden if each.kind == "pinned"]
    mounts += [Mount(Path(os.devnull), each.target, "ro") for each in hidden if each.kind == "empty_file"]
    stores = {
        target: file
        for target, file in images.stores.items()
        # Under a mount the store is gone, and Docker would make an empty file in the user's folder.
        if re.fullmatch(r"[ -9;-~]+", target)
        and not any(Path(target).is_relative_to(m.target) for m in mounts)
    }
    agent_environment, sidecar_environment, values = _environments(plan, lasting)
    if trust.NSS_STORE in stores.values():
        sidecar_environment[settings.NSS_MODULE] = nss_roots.IN_IMAGE
    if way := way_from_container(
        plan, lasting=lasting, is_shared=not copy, is_desktop=images.engine.is_desktop
    ):
        sidecar_environment[settings.WAY_TO_HOST] = way
    shared = shared_folders(plan, images.agent)
    if shared and lasting:
        sidecar_environment[settings.KEEPS_WORK] = "1"
    part = Part()
    if plan.stack:
        part = Writer(
            plan, plan.stack, folder, lasting, private, partial(_spell, folder=folder), values
        ).part()
    volumes = sorted({mount.source for mount in mounts if isinstance(mount.source, str)} | part.volumes)
    in_memory = {each.partition(":")[0]: each for each in (*["/tmp"] * spec.read_only, *part.tmpfs)}
    text = _template().render(
        version=VERSION,
        labels={} if lasting else {LABEL: owner_label(folder)},
        lasting=lasting,
        selinux_level=_selinux_level(str(spec.image if lasting else folder)),
        stock_base=STOCK_BASE,
        encoder_url=encoder.URL if plan.settings.reader != "small" and encoder.find() else None,
        sidecar_image=images.sidecar,
        launcher_volume=f"launcher-{images.sidecar.partition(':')[2]}",
        loopback_ports=plan.loopback_ports,
        hostname=addresses.HOSTNAME,
        pen_address=addresses.PEN_V4,
        network=spec.network or "bridge",
        wants_host_gateway=any(
            DOCKER_HOST_NAME in each.lower() for each in (*spec.allow, plan.settings.upstream_proxy)
        ),
        project=str(copy or "."),
        records=f"{copy}/records" if copy else _relative(records, folder),
        cassette=plan.settings.cassette,
        sidecar_environment=sidecar_environment,
        image=spec.image,
        command=command,
        check=plan.checks.launcher_arguments if plan.checks.has_role else None,
        check_meeting=MEETING,
        repository=REPOSITORY if plan.checks.files else None,
        shared=shared,
        max_processes=MAX_PROCESSES,
        memory=spec.memory and spec.memory.lower(),
        read_only=spec.read_only,
        user=spec.user,
        workdir=spec.workdir,
        agent_environment=agent_environment,
        emptied=[each.target for each in hidden if each.kind == "empty_folder"],
        trust={trust.CA: "ca.pem", trust.BUNDLE: "bundle.pem", **stores},
        mounts=[_spell(mount, folder) for mount in mounts],
        named_volumes=[name for name in volumes if not name.startswith(FRESH)],
        fresh_volumes=[name for name in volumes if name.startswith(FRESH)],
        stack=part,
        has_stack=plan.stack is not None,
        tmpfs=[each for target, each in in_memory.items() if target not in shared],
    )
    (folder / COMPOSE_FILE).write_text(text, "utf-8")
    return values


def _selinux_level(name: str) -> str:
    low, high = divmod(zlib.crc32(os.fsencode(name)) % 512**2, 512)
    return f"s0:c{low},c{512 + high}"


def agent_command(plan: Plan, image: Image, lasting: bool) -> list[str]:
    """What Docker would run. As there, another entrypoint does away with the image's own command."""
    spec = plan.spec
    if spec.entrypoint is None:
        command = [*image.entrypoint, *(spec.command or image.command)]
    else:
        command = [*filter(None, [spec.entrypoint]), *spec.command]
    if not command:
        raise UsageError(f"The image {spec.image} has no command", "Give one after --")
    if lasting and any(plan.masker.text(word) != word for word in command):
        raise UsageError(
            "The agent's command holds a secret, and the project would store it",
            "Pass it with -e or --secret.",
        )
    return command


def _environments(plan: Plan, lasting: bool) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    values: dict[str, str] = {}

    def refer(name: str, value: str | None, required: bool) -> _Reference:
        # Under `run`, the agent's PATH or DOCKER_HOST must not become Compose's own.
        variable = re.sub(r"\W", "_", name) if lasting else f"SHEPDOG_VALUE_{len(values)}"
        if required or not lasting:
            values[variable] = value or ""
        return _Reference(f"${{{variable}?set it before starting}}" if required else f"${{{variable}:-}}")

    agent: dict[str, str] = trust.environment()
    sidecar: dict[str, str] = {
        name: _Reference(f"${{{name}:-}}") for name in (settings.RUN_ID, settings.IMAGE_ID)
    }
    for name, variable in plan.variables.items():
        if variable.is_literal:
            agent[name] = variable.value or ""
        elif variable.value is not None or lasting:
            agent[name] = refer(name, variable.value, required=True)
            if variable.is_secret:
                sidecar[settings.MASK_PREFIX + re.sub(r"\W", "_", name)] = agent[name]
    for name, value in plan.sidecar_secrets.items():
        is_optional = name == settings.PROXY_AUTH and not value
        sidecar[name] = refer(name.removeprefix(settings.SECRET_PREFIX), value, required=not is_optional)
    return agent, sidecar, values


def _relative(path: Path, folder: Path) -> str:
    relative = os.path.relpath(path, folder)
    if ":" in relative:
        raise UsageError(f"Compose cannot mount {path}, which has a colon in it", "Rename it.")
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"


def _spell(mount: Mount, folder: Path) -> str:
    source = mount.source
    if isinstance(source, Path):
        source = os.devnull if source == Path(os.devnull) else _relative(source, folder)
    return ":".join(filter(None, [source, mount.target, mount.options]))


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_yaml(item)}' for key, item in value.items())}}}"
    return _quoted(str(value) if isinstance(value, _Reference) else str(value).replace("$", "$$"))


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=float("inf")).strip()


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["yaml"] = _yaml
    # A bare NO or ON would be read as a boolean.
    environment.filters["key"] = lambda name: name if "_" in name[1:] and name[0].isalpha() else _quoted(name)
    return environment.from_string((SHIPPED / "compose" / f"{COMPOSE_FILE}.j2").read_text("utf-8"))
