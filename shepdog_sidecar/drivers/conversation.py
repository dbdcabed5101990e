"""Saying each turn to the agent, and putting both sides on record."""

import asyncio
from collections.abc import Callable, Sequence

from shepdog_sidecar.drivers.a2a import A2a
from shepdog_sidecar.drivers.client import NewSocket
from shepdog_sidecar.drivers.driver import Driver, NoReply, Reply
from shepdog_sidecar.drivers.endpoint import parse_endpoint
from shepdog_sidecar.drivers.openai import OpenAi
from shepdog_sidecar.drivers.service import Listen, Service
from shepdog_sidecar.record import chain
from shepdog_sidecar.record.writer import ChainWriter, SideFiles
from shepdog_sidecar.settings import Settings

_DRIVERS = {"": Service, "openai": OpenAi, "a2a": A2a}
_LEAST_START_SECONDS = 60.0
# Of what came in place of a message.
_KEPT_CHARACTERS = 4096


def driver_for(settings: Settings, new_socket: NewSocket, listen: Listen) -> Driver:
    endpoint = parse_endpoint(settings.ask, settings.ask_body, settings.ask_header)
    return _DRIVERS[endpoint.preset](endpoint, new_socket, settings.answer_from, listen)


class Conversation:
    def __init__(
        self, driver: Driver, record: ChainWriter, files: SideFiles, mask: Callable[[str], str]
    ) -> None:
        self._driver = driver
        self._record = record
        self._files = files
        self._mask = mask

    async def hold(self, turns: Sequence[str], timeout: float) -> None:
        """It ends at the first turn with no reply. A wrong port must not take all of a long `timeout`."""
        try:
            async with asyncio.timeout(max(_LEAST_START_SECONDS, timeout / 10)):
                await self._driver.open()
            for number, text in enumerate(turns, 1):
                if (await self._turn(number, text)).problem:
                    break
        except TimeoutError:
            pass
        finally:
            self._driver.close()

    async def _turn(self, number: int, text: str) -> Reply:
        self._record.append(
            "say", {"turn": number, "files": self._store(chain.said(number), self._mask(text))}
        )
        try:
            reply = await self._driver.say(text)
        except NoReply as failure:
            reply = failure.reply
        except RecursionError:
            reply = Reply(problem="too_large")
        kept = self._mask(reply.text)[: _KEPT_CHARACTERS if reply.problem else None]
        fields = {"turn": number, "status": reply.status, "problem": reply.problem}
        self._record.append("reply", {**fields, "files": self._store(chain.replied(number), kept)})
        return reply

    def _store(self, name: str, text: str) -> dict[str, str]:
        return self._files.store(name, text.encode(errors="replace")) if text else {}
