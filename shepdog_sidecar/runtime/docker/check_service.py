"""The check's container: which folders it must share with the agent's, to see what the agent did."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.runtime.docker.engine import Image
from shepdog_sidecar.runtime.plan import Plan

_ROOT = PurePosixPath("/")


def shared_folders(plan: Plan, image: Image) -> list[str]:
    """The working folder and the image's own volumes, where no mount holds them. Each becomes a volume."""
    if not plan.checks.has_role or plan.checks.files:
        return []
    mounted = [PurePosixPath(mount.target) for mount in plan.mounts]
    home = _ROOT / (plan.spec.workdir or image.workdir)
    shared = [_ROOT / each for each in image.volumes if _ROOT / each not in mounted]
    is_fixed = plan.spec.read_only and not home.is_relative_to("/tmp")
    if home == _ROOT:
        _check_seen(plan.checks.protect, [*mounted, *shared])
    elif not (is_fixed or any(map(home.is_relative_to, (*mounted, *shared)))):
        shared.append(home)
    return sorted(map(str, shared))


def _check_seen(globs: Sequence[str], seen: list[PurePosixPath]) -> None:
    """No volume can lie over the root, so the check would find the image's own files, and never a change."""
    for glob in globs:
        if not any(map((_ROOT / glob).is_relative_to, seen)):
            raise UsageError(
                f"--protect {glob} is in no mount, and the image has no working folder", "Add --workdir DIR."
            )
