"""What all connections share, and the end of them all."""

import asyncio
import contextlib
import logging
import resource
import socket
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from shepdog_sidecar.policy.egress import Policy, Refusal
from shepdog_sidecar.policy.secrets import Secret
from shepdog_sidecar.proxy.authority import Authority, UpstreamTrust
from shepdog_sidecar.proxy.dial import Dialer
from shepdog_sidecar.proxy.recorder import Recorder

if TYPE_CHECKING:
    from shepdog_sidecar.actions.observer import Memory
    from shepdog_sidecar.intercept.interceptor import Interceptor

log = logging.getLogger(__name__)

# Past this many, new connections wait in the listener's queue.
MAX_CONNECTIONS = 4096
_ACCEPTS_PER_TURN = 64
_BUSY_SECONDS = 0.05


class Unrecorded(Protocol):
    """Traffic under way, whose line is still to be written."""

    def cut_short(self) -> None: ...


@dataclass
class Budget:
    """How much a run may use before its agent is stopped."""

    max_requests: int | None = None
    max_tokens: int | None = None
    on_spent: Callable[[str], None] | None = None
    requests: int = 0

    def admit(self, tokens: int) -> Refusal | None:
        self.requests += 1
        if self.max_requests is not None and self.requests > self.max_requests:
            return self._spent("max_requests", self.max_requests)
        if self.max_tokens is not None and tokens >= self.max_tokens:
            return self._spent("max_tokens", self.max_tokens)
        return None

    def _spent(self, name: str, limit: int) -> Refusal:
        if self.on_spent:
            self.on_spent(name)
        option = f"--{name.replace('_', '-')}"
        return Refusal("limit", f"{option} {limit}", f"Raise {option} if the agent needs more.")


@dataclass
class Gateway:
    policy: Policy
    recorder: Recorder
    authority: Authority
    trust: UpstreamTrust
    secrets: Sequence[Secret]
    budget: Budget = field(default_factory=Budget)
    interceptors: "Sequence[Interceptor]" = ()

    def __post_init__(self) -> None:
        self.dialer = Dialer(self.policy, self.trust)
        self.unrecorded: set[Unrecorded] = set()
        self.closed = False
        self.on_notice: Callable[[str], None] | None = None
        self._loop = asyncio.get_running_loop()
        # Done once connections should end as soon as they are idle.
        self.closing: asyncio.Future[None] = self._loop.create_future()
        self._loop.set_exception_handler(lambda _, context: self._fault(context.get("exception")))
        self._listeners: list[socket.socket] = []
        self._connections: set[asyncio.Task[None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def accept_on(self, listener: socket.socket, handle: Callable[[socket.socket], Awaitable[None]]) -> None:
        async def serve(connection: socket.socket) -> None:
            with connection:
                await handle(connection)

        def listen() -> None:
            if not self.closing.done():
                self._loop.add_reader(listener, accept)

        def accept() -> None:
            try:
                for _ in range(_ACCEPTS_PER_TURN):
                    if len(self._connections) >= MAX_CONNECTIONS:
                        raise OSError
                    connection, _ = listener.accept()
                    connection.setblocking(False)
                    task = self.spawn(serve(connection))
                    self._connections.add(task)
                    task.add_done_callback(self._connections.discard)
            except BlockingIOError:
                pass
            except OSError:
                self._loop.remove_reader(listener)
                self._loop.call_later(_BUSY_SECONDS, listen)

        self._listeners.append(listener)
        listen()

    @cached_property
    def memory(self) -> "Memory":
        # With the parsers, which are loaded while the agent starts.
        from shepdog_sidecar.actions.observer import Memory

        return Memory()

    def mocks(self, host: str, port: int) -> bool:
        return any(each.owns(host, port) for each in self.interceptors)

    def notice(self, text: str) -> str:
        """Advice for the user, as a line may hold it."""
        text = self.recorder.masker.text(text)
        if self.on_notice:
            self.on_notice(text)
        return text

    def admit(self) -> Refusal | None:
        return self.budget.admit(self.recorder.tokens)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def close(self, grace: float) -> None:
        """Take no more traffic, and put on record all that is still open after `grace` seconds."""
        for listener in self._listeners:
            self._loop.remove_reader(listener)
        self._listeners.clear()
        self.closing.set_result(None)
        if self._connections:
            await asyncio.wait(self._connections, timeout=grace)
        self.closed = True
        for traffic in list(self.unrecorded):
            traffic.cut_short()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._fault(task.exception())

    def _fault(self, error: BaseException | None) -> None:
        """A bug of ours has closed its connection. What it may have cost the record is a gap."""
        if error is None or isinstance(error, OSError) or self.closed:
            return
        # The error's own message is left out, as it may quote traffic.
        frames = traceback.extract_tb(error.__traceback__)
        where = f" in {frames[-1].name}, line {frames[-1].lineno}" if frames else ""
        detail = f"The sidecar failed on a connection ({type(error).__name__}{where})."
        log.error("%s Please report it.", detail)
        self.recorder.note("gap", {"reason": "internal_error", "detail": detail})
