"""Remedies for an agent that would run elsewhere, and stumbles on something about the pen."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shepdog_sidecar.runtime.plan import Plan

# What the agent's stderr ends with, and what to do about it.
_ANYWHERE = {
    r"cannot run .*: Argument list too long": (
        "Linux allows 128 KB in one variable or argument, and the task is given as both. "
        "Mount a longer one as a file, with -v."
    ),
}
_IN_A_CONTAINER = {
    r"\b(pid|process) ?(1|one)\b": (
        "Our launcher is process 1, so an init that insists on that cannot run. "
        "Start the agent's own program with --entrypoint."
    ),
    r"no.new.privileges|sudo: .*(setuid|effective uid)|su: Authentication failure": (
        "In the pen no program gains privileges, so sudo and su fail. Run the agent as root with --user 0."
    ),
    r"Read-only file system": "Under --read-only, give it a place to write with -v FOLDER:/TARGET.",
}
_ON_THE_HOST = {
    r"no.new.privileges|sudo: ": "Under --local no program gains privileges. Use --image, with --user 0.",
    r"Read-only file system|\bEROFS\b": (
        "Under --local it can write only in its working folder, /tmp and a throwaway ~/.cache. "
        "Let it write elsewhere with -v FOLDER:FOLDER."
    ),
}


def hints(plan: Plan, last_errors: bytes) -> Iterator[str]:
    """For a run whose agent failed."""
    text = last_errors.decode(errors="replace")
    for sign, remedy in {**_ANYWHERE, **(_ON_THE_HOST if plan.spec.local else _IN_A_CONTAINER)}.items():
        if re.search(sign, text, re.IGNORECASE):
            yield remedy
    if plan.spec.local:
        yield from _out_of_sight(plan, text)


def _out_of_sight(plan: Plan, errors: str) -> Iterator[str]:
    from shepdog_sidecar.runtime.sandbox import is_emptied

    home = Path(plan.spec.workdir or ".").resolve()
    given = [home, *(Path(mount.target) for mount in plan.mounts)]
    for word in plan.spec.command:
        if "/" in word and os.path.basename(word) in errors and os.path.exists(home / word):
            path = (home / word).resolve()
            if is_emptied(path) and not any(map(path.is_relative_to, given)):
                yield f"Under --local, /tmp and /run start empty. Give it {path} with -v {path}:{path}"
                return
