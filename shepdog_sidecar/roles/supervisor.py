"""The agent's life as the sidecar sees it: its start, its deadline and its end."""

import asyncio
import socket
from dataclasses import replace
from typing import Any

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.launcher import Ending, Launcher
from shepdog_sidecar.roles.meeting import PATIENCE_SECONDS

# From the request to stop until the kill, and from the kill until we stop waiting.
GRACE_SECONDS = 3.0


class Supervisor:
    def __init__(self) -> None:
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

    async def follow(self, listener: socket.socket, task: str, timeout: float) -> Ending:
        connection = await self.meet(listener, "agent's launcher")
        waits: list[asyncio.Future[Any]] = [self.evaluator_came, self._stopped]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if connection is None or self._stopped.done():
            return Ending(stopped="interrupted")
        launcher = self.launcher = Launcher(*await asyncio.open_unix_connection(sock=connection))
        launcher.start(task)
        following = asyncio.ensure_future(launcher.follow(lambda: self.stop("output_limit")))
        waits = [following, self._stopped]
        await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if following.done() and not self._stopped.done():
            return following.result()
        self.stop("timeout")
        for order in (launcher.terminate, launcher.kill):
            order()
            await asyncio.wait([following], timeout=GRACE_SECONDS)
        return replace(following.result() if following.done() else Ending(), stopped=self._stopped.result())
