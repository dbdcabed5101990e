"""A project that the user keeps, and starts with Compose alone."""

import shutil
from collections.abc import Callable
from pathlib import Path

from shepdog_sidecar.claim import base as encoder
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker.companions.images import obtain
from shepdog_sidecar.runtime.docker.engine import engine
from shepdog_sidecar.runtime.docker.images import contents, sidecar_context
from shepdog_sidecar.runtime.docker.launch import prepare_images
from shepdog_sidecar.runtime.docker.project import COMPOSE_FILE, write_compose_file
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.settings import Places
from shepdog_sidecar.spec import RunSpec

# A repository's own rules, such as `*.pem`, would drop files that the project cannot start without.
# Each of these lies in a folder of ours, since `out` itself may have a .gitignore of the user's.
_WHY_COMMITTED = "# The project needs these files, whatever else the repository ignores. None holds a key.\n"
_COMMITTED = {
    "config": "!/settings.json\n!/scenario.yaml\n!/command.txt\n!/upstream-ca.pem\n",
    "trust": "!/ca.pem\n!/bundle.pem\n!/cacerts\n!/libnssckbi.so\n",
    "sidecar": (
        "!/requirements.txt\n!/host/settings.sh\n!/iptables/**\n!/shepdog_sidecar/**\n__pycache__/\n"
        "# These are large, and a build that lacks them downloads them.\n/encoder/*\n!/encoder/SHA256SUMS\n"
    ),
}


def generate(spec: RunSpec, out: Path, say: Callable[[str], None]) -> list[str]:
    """Write the project. Returns the variables that must be set when it starts."""
    if not (spec.image or spec.compose):
        raise UsageError("A Compose project needs an image", "Give --image IMAGE, or --compose FILE.")
    if spec.cassette and not spec.cassette.exists():
        raise UsageError(f"There is no cassette {spec.cassette}", "Record it first, with `run --cassette`.")
    _check_ours(out)
    plan = make_plan(spec, starts_now=False)
    encoder.obtain(plan.settings.reader, say)
    with engine() as client:
        if plan.stack:
            obtain(client, plan.stack, say)
        images = prepare_images(client, plan.spec.image or "", say)
    prepare_records(spec.records)
    try:
        out.mkdir(parents=True, exist_ok=True)
        values = write_compose_file(plan, images, out.resolve(), lasting=True)
        plan.write(Places(out))
        shutil.rmtree(out / "sidecar/shepdog_sidecar", ignore_errors=True)
        for name, content in contents(sidecar_context()).items():
            path = out / "sidecar" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for name, rules in _COMMITTED.items():
            (out / name / ".gitignore").write_text(_WHY_COMMITTED + rules)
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
