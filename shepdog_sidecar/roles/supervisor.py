"""The agent's life as the sidecar sees it: its start, its deadline and its end."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.launcher import Copies, Ending, Launcher
from shepdog_sidecar.roles.meeting import PATIENCE_SECONDS

# From the request to stop until the kill, and from the kill until we stop waiting.
GRACE_SECONDS = 3.0
# A service may exit as soon as it has written its reply.
_LAST_REPLY_SECONDS = 1.0


class Supervisor:
    def __init__(self, copies: Copies | None = None) -> None:
        self._copies = copies
        self.launcher: Launcher | None = None
        self._stopped: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        # The agent waits for this, so that a sidecar that dies under it always leaves a verdict.
        self.evaluator_came: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stop(self, reason: str) -> None:
        if not self._stopped.done():
            self._stopped.set_result(reason)

    async def meet(self, listener: socket.socket, who: str) -> socket.socket | None:
        """The first connection to this listener, which then closes. None if the run is stopped first."""
        accepting = asyncio.ensure_future(asyncio.get_running_loop().sock_accept(listener))
        waits: list[asyncio.Future[Any]] = [accepting, self._stopped]
        await asyncio.wait(waits, timeout=PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if accepting.done():
            listener.close()
            return accepting.result()[0]
        accepting.cancel()
        if self._stopped.done():
            return None
        raise HarnessError(f"The {who} never started", "Read its log.")

    async def meet_launcher(self, listener: socket.socket) -> Launcher | None:
        """None if the run is stopped first."""
        connection = await self.meet(listener, "agent's launcher")
        if connection and await self.outlasts(self.evaluator_came, None):
            self.launcher = Launcher(*await asyncio.open_unix_connection(sock=connection), self._copies)
        return self.launcher

    async def outlasts(self, work: "asyncio.Future[Any]", timeout: float | None) -> bool:
        """Whether the work ends in time, and before the run is stopped."""
        await asyncio.wait([work, self._stopped], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            self.stop("timeout")
        return not self._stopped.done()

    @property
    def why_stopped(self) -> str | None:
        return self._stopped.result() if self._stopped.done() else None

    async def follow(
        self, launcher: Launcher, timeout: float, talk: Callable[[], Awaitable[None]] | None
    ) -> Ending:
        """`talk` holds a conversation with an agent that is a service, which is stopped once that is over."""
        following = asyncio.ensure_future(launcher.follow(lambda: self.stop("output_limit")))
        talking = [asyncio.ensure_future(talk())] if talk else []
        waits: list[asyncio.Future[Any]] = [following, self._stopped, *talking]
        await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        has_ended = following.done() and not self._stopped.done()
        if talking and has_ended:
            await asyncio.wait(talking, timeout=_LAST_REPLY_SECONDS)
        # A reply that comes while the agent is being stopped is no reply.
        is_over = any(map(_has_finished, talking))
        if has_ended:
            return following.result()
        if not is_over:
            self.stop("timeout")
        reason = self.why_stopped or "answered"
        for order in (launcher.terminate, launcher.kill):
            order()
            await asyncio.wait([following], timeout=GRACE_SECONDS)
        return replace(following.result() if following.done() else Ending(), stopped=reason)


def _has_finished(work: "asyncio.Future[None]") -> bool:
    """If not, it is cancelled. If it raised, so does this."""
    if work.cancel():
        return False
    work.result()
    return True
