"""Imports and loads once what local roles need, and forks each sidecar and evaluator from that state.

Its stdin is a socket to the host. A message there is `Needs` as JSON, or else four descriptors for a role: a
channel, its order, its stdout and its stderr. Only the forked child reads the order, so this process never
holds anything of a run. On the channel, each byte from the host is a signal for the role, and the answer is
its exit code.
"""

import gc
import importlib
import json
import os
import selectors
import signal
import socket
from contextlib import suppress
from pathlib import Path

from shepdog_sidecar.settings import Needs

_FOR_ANY_RUN = ("roles.sidecar", "roles.evaluator")
_FOR_A_SCENARIO = ("scenario.load", "intercept.mocks", "intercept.tool_log", "evaluate.task")
# A lone run loads these while its agent starts, and only if it has to.
_FOR_MANY_RUNS = (
    "proxy.accept",
    "intercept.cassettes",
    "intercept.recorded",
    "answer.matching",
    "drivers.conversation",
)


def serve() -> list[str]:
    """Returns only in a forked child, with the role that it is to play and that role's arguments."""
    with socket.socket(fileno=os.dup(0)) as host, _Children() as children:
        children.selector.register(host, selectors.EVENT_READ)
        while True:
            for ready, _ in children.selector.select():
                if ready.fileobj is not host:
                    ready.data()
                    continue
                message, descriptors, _, _ = socket.recv_fds(host, 4096, 4)
                if not message:
                    # The host has gone. Each evaluator hears of our end, and has its record sealed.
                    os._exit(0)
                if not descriptors:
                    _load(Needs(**json.loads(message)))
                    continue
                channel, *files = descriptors
                if children.fork(socket.socket(fileno=channel)):
                    return _take_order(*files)
                for each in files:
                    os.close(each)


def _load(needs: Needs) -> None:
    gc.disable()
    # A role meets the same error again, and its log is the one that is read.
    with suppress(Exception):
        for name in _FOR_ANY_RUN + _FOR_A_SCENARIO * needs.scenario + _FOR_MANY_RUNS * needs.many_runs:
            importlib.import_module(f"shepdog_sidecar.{name}")
        if needs.many_runs:
            from shepdog_sidecar.claim import Reader

            Reader(needs.reader).load()
    # A collection in a child would otherwise copy every page that it walks.
    gc.freeze()
    gc.enable()


def _take_order(order: int, stdout: int, stderr: int) -> list[str]:
    # In a session of its own, it hears of Ctrl-C from the host, and can still seal the record.
    os.setsid()
    for number, file in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
        os.dup2(file, number)
        os.close(file)
    with open(order, "rb") as text:
        arguments, folder, environment = json.load(text)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # Its command line is ours, so `top` has only this to tell the roles apart.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(arguments[0])
    return [*arguments]


class _Children:
    """The live roles. Only a child leaves the `with`, and so lets go of the others' channels."""

    def __init__(self) -> None:
        self.selector = selectors.PollSelector()
        self._channels: dict[int, socket.socket] = {}
        self._alarm, self._bell = socket.socketpair()

    def __enter__(self) -> "_Children":
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.selector.register(self._alarm, selectors.EVENT_READ, self._reap)
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        for each in (self._alarm, self._bell, *self._channels.values()):
            each.close()

    def fork(self, channel: socket.socket) -> bool:
        """True in the child."""
        pid = os.fork()
        self._channels[pid] = channel
        self.selector.register(channel, selectors.EVENT_READ, lambda: self._pass_signal(pid))
        return pid == 0

    def _pass_signal(self, pid: int) -> None:
        """Only a parent knows that a pid has not been given to another process."""
        if channel := self._channels.get(pid):
            number = channel.recv(1)
            if not number:
                self.selector.unregister(channel)
            os.kill(pid, number[0] if number else signal.SIGTERM)

    def _reap(self) -> None:
        self._alarm.recv(4096)
        while self._channels and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with self._channels.pop(ended[0]) as channel, suppress(KeyError, OSError):
                self.selector.unregister(channel)
                channel.sendall(b"%d" % os.waitstatus_to_exitcode(ended[1]))
