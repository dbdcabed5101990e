"""What a role asks of the kernel for its own process."""

import ctypes
import fcntl
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_CAPBSET_DROP = 24
_CAPABILITY_VERSION = 0x20080522
_CAPABILITIES = 64


def become_owner(folder: Path) -> None:
    """Become the folder's owner, so that what is written there needs no sudo, with no capability left.

    Under rootless Docker that owner is uid 0, so changing user is not enough.
    """
    if os.geteuid() != 0:
        return
    owner = folder.stat()
    libc = ctypes.CDLL(None, use_errno=True)
    for capability in range(_CAPABILITIES):
        libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    os.setgroups([])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)
    if libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")


def stop_with_parent() -> None:
    """Get SIGTERM when our parent dies, as it does with the command. `clean` finds no host process."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    # The command may have died already. It held the lock on the project, which is our working folder.
    project = os.open(".", os.O_RDONLY)
    with suppress(BlockingIOError):
        fcntl.flock(project, fcntl.LOCK_SH | fcntl.LOCK_NB)
        os.kill(os.getpid(), signal.SIGTERM)
    os.close(project)
