"""Running a command as an ordinary user, when the tests themselves run as root."""

import os
import sys
from pathlib import Path

from tests.support import REPOSITORY

UID = 1001 if os.geteuid() == 0 else os.geteuid()


def as_ordinary_user(command, folder):
    """The command, wrapped to run as UID with `folder` as its own, and with leave to use Docker."""
    if os.geteuid() != 0:
        return command
    os.chown(folder, UID, UID)
    # What is needed may lie under a folder that only root can enter, the checkout itself among them.
    # Only this process sees it opened.
    checkout = [each for each in REPOSITORY.iterdir() if each.exists()]
    needed = [Path(each).resolve() for each in (sys.base_prefix, sys.prefix, *checkout, folder)]
    shut = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}
    view = ["bwrap", "--dev-bind", "/", "/"]
    for parent in sorted(each for each in shut if not shut & {*each.parents}):
        view += ["--perms", "0755", "--tmpfs", str(parent)]
    for path in needed:
        view += [word for parent in reversed(path.parents[:-1]) for word in ("--dir", str(parent))]
        view += ["--bind", str(path), str(path)]
    socket = Path("/var/run/docker.sock")
    groups = f"--groups={socket.stat().st_gid}" if socket.exists() else "--clear-groups"
    user = ["setpriv", f"--reuid={UID}", f"--regid={UID}", groups, "--inh-caps=-all"]
    return [*view, "--chdir", str(folder), *user, "env", f"HOME={folder}/home", "XDG_CACHE_HOME=", *command]
