"""The host's end of `roles/fork_server.py`. One server serves all the local runs of this process."""

import json
import os
import re
import socket
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from shepdog_sidecar.runtime.child import Child, Spawned
from shepdog_sidecar.settings import Needs, Reader

ROLES = [sys.executable, "-P", "-m", "shepdog_sidecar.roles"]

# What Python and the libraries read as they load. The server gets no other variable, and so no secret.
_READ_ON_LOADING = re.compile(
    r"(PYTHON|LC_|LD_|OPENSSL_|CRYPTOGRAPHY_)\w+|SSL_CERT_(FILE|DIR)|LANG|HOME|PATH|TZ|SHEPDOG_ENCODER"
)
# Each holds a loaded reader. A suite whose agents differ in PYTHONPATH needs more than one.
_KEPT_SERVERS = 4


class ForkServer:
    """It ends when nothing refers to it any more, or with this process."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._has_served = False
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # numpy would start a thread for each processor, and threads do not survive a fork.
            environment = {**environment, "OPENBLAS_NUM_THREADS": "1"}
            self.process = Spawned([*ROLES, "fork_server"], Path("/"), environment, stdin=theirs.fileno())
        self._ending = weakref.finalize(self, _end, self._socket, self.process)
        _every_server.add(self)

    def expect(self, has_scenario: bool, reader: Reader) -> None:
        """A run is coming. From the second on, all that any run could need is loaded ahead."""
        needs = Needs(has_scenario, self._has_served, reader)
        self._has_served = True
        with suppress(ConnectionError):
            self._socket.send(json.dumps(asdict(needs)).encode())

    def fork(self, arguments: list[str], folder: Path, environment: Mapping[str, str]) -> Child:
        channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        pipes = [os.pipe(), os.pipe()]
        child = _Forked(self, channel, [source for source, _ in pipes])
        with theirs, os.fdopen(os.memfd_create("order"), "w+") as order, ExitStack() as sinks:
            for _, sink in pipes:
                sinks.callback(os.close, sink)
            json.dump([arguments, str(folder), dict(environment)], order)
            order.seek(0)
            files = [theirs.fileno(), order.fileno(), *(sink for _, sink in pipes)]
            with suppress(ConnectionError):
                socket.send_fds(self._socket, [b"fork"], files)
        return child

    def disown(self) -> None:
        self._ending.detach()
        self._socket.close()


def _end(requests: socket.socket, process: Child) -> None:
    requests.close()
    process.kill()


class _Forked(Child):
    def __init__(self, server: ForkServer, channel: socket.socket, pipes: list[int]) -> None:
        super().__init__([os.fdopen(each, "rb", buffering=0) for each in pipes])
        self._server = server
        self._channel = channel
        self._code: int | None = None
        self._is_orphan = False
        self._joining, self._closing = threading.Lock(), threading.Lock()

    def poll(self) -> int | None:
        return self._code

    def join(self) -> int:
        with self._joining:
            if self._code is None:
                self._code = self._await_code()
                with self._closing:
                    self._channel.close()
            return self._code

    def _await_code(self) -> int:
        try:
            code = self._channel.recv(16)
        except ConnectionResetError:
            # A signal was still unread as the channel closed. That is reported first, and once.
            code = self._channel.recv(16)
        if code:
            return int(code)
        # The evaluator takes its parent's death for a stop, so the record is being sealed.
        self._is_orphan = True
        self.finish()
        return -1

    def send_signal(self, number: int) -> None:
        with self._closing, suppress(OSError):
            self._channel.send(bytes([number]))

    def cause_of_end(self) -> str:
        if not self._is_orphan:
            return super().cause_of_end()
        server = self._server.process
        server.wait()
        said = server.log().strip().rpartition("\n")[2]
        return ", ".join(
            filter(None, ["with the process that it was forked from", server.cause_of_end(), said])
        )


_servers: dict[object, ForkServer] = {}
_every_server: weakref.WeakSet[ForkServer] = weakref.WeakSet()
_choosing = threading.Lock()


def fork_server(environment: Mapping[str, str]) -> ForkServer:
    """A live server whose children are as a process would be that was started now, with these variables."""
    given = {name: value for name, value in environment.items() if _READ_ON_LOADING.fullmatch(name)}
    key = (*sorted(given.items()), *_inherited())
    with _choosing:
        server = _servers.pop(key, None)
        if server is None or server.process.poll() is not None:
            server = ForkServer(given)
        _servers[key] = server
        if len(_servers) > _KEPT_SERVERS:
            del _servers[next(iter(_servers))]
        return server


def _inherited() -> list[str]:
    """What else a child gets from its parent, and a program may change between two runs."""
    own = Path("/proc/thread-self")
    rights = re.findall(r"(?m)^(?:Umask|Uid|Gid|Groups):.*", (own / "status").read_text(errors="replace"))
    return [
        *rights,
        (own / "limits").read_text(),
        *(os.readlink(own / "ns" / each) for each in ("net", "mnt")),
    ]


def _start_afresh() -> None:
    """In a fork of the calling program, which must not keep a server from seeing its host die."""
    global _choosing
    _choosing = threading.Lock()
    for server in _every_server:
        server.disown()
    _servers.clear()


os.register_at_fork(after_in_child=_start_afresh)
