"""The processes that a test's own command has started."""

import os
import signal
import subprocess


def children(pid):
    """Each child's pid, and the words of its command."""
    table = subprocess.check_output(["ps", "-Aww", "-o", "ppid=,pid=,args="], text=True, errors="replace")
    rows = [line.split() for line in table.splitlines()]
    return {int(row[1]): row[2:] for row in rows if row[0] == str(pid)}


def local_role(process, name):
    """The pid of a role that was forked for this command, or None."""
    table = subprocess.check_output(["ps", "-A", "-o", "ppid=,pid=,comm="], text=True, errors="replace")
    servers = children(process.pid)
    rows = [line.split() for line in table.splitlines()]
    return next((int(row[1]) for row in rows if int(row[0]) in servers and row[2:] == [name]), None)


def kill_with_its_watchdog(process):
    """As when a whole CI job is killed, and nothing on the host is left to end the containers."""
    for pid, words in children(process.pid).items():
        if "shepdog-watchdog" in words:
            os.kill(pid, signal.SIGKILL)
    process.kill()
    process.wait()
