"""A project that the user keeps, and starts with Compose alone."""

import shutil
from collections.abc import Callable
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker.containers import prepare_images
from shepdog_sidecar.runtime.docker.engine import engine
from shepdog_sidecar.runtime.docker.images import sidecar_context
from shepdog_sidecar.runtime.docker.project import COMPOSE_FILE, write_project
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.runtime.spec import RunSpec
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.settings import Places


def generate(spec: RunSpec, out: Path, say: Callable[[str], None]) -> list[str]:
    """Write the project. Returns the variables that must be set when it starts."""
    if not spec.image:
        raise UsageError("A Compose project needs an image", "Give --image IMAGE.")
    if spec.cassette and not spec.cassette.exists():
        raise UsageError(f"There is no cassette {spec.cassette}", "Record it first, with `run --cassette`.")
    _check_ours(out)
    plan = make_plan(spec, starts_now=False)
    with engine() as client:
        images = prepare_images(client, spec.image, say)
    prepare_records(spec.records)
    try:
        out.mkdir(parents=True, exist_ok=True)
        values = write_project(plan, images, out.resolve(), lasting=True)
        shutil.rmtree(out / "sidecar/shepdog_sidecar", ignore_errors=True)
        for name, content in sidecar_context().items():
            path = out / "sidecar" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UsageError(
            f"Cannot write the project in {out}: {error.strerror}", "Give another --out."
        ) from error
    return sorted(values)


def _check_ours(out: Path) -> None:
    """An earlier project may be written over. Someone else's files of the same names may not."""
    places = Places(out)
    if places.settings.exists() and places.command.exists():
        return
    for path in (out / COMPOSE_FILE, out / "sidecar", places.config, places.trust, places.cassette):
        if path.exists():
            raise UsageError(f"{path} exists, and is not part of a project of ours", "Give another --out.")
