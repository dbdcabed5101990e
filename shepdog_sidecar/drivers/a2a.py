"""`--ask a2a:PORT`: Agent2Agent over JSON-RPC, in version 1.0 or 0.3 as the agent's card says."""

import asyncio
import contextlib
import json
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from shepdog_sidecar.drivers.client import Response
from shepdog_sidecar.drivers.driver import NoReply
from shepdog_sidecar.drivers.endpoint import Values
from shepdog_sidecar.drivers.replies import Part, at, parts_of
from shepdog_sidecar.drivers.service import Service

_CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_POLL_SECONDS = 0.25
_UNDER_WAY = ("submitted", "working")
_WAITING_FOR_US = ("input-required", "auth-required")
_FAILED = ("failed", "rejected", "canceled")
# Version 1.0 wraps each result in one of these.
_WRAPPERS = ("task", "message", "statusUpdate", "artifactUpdate")


class _Version(NamedTuple):
    number: str
    send: str
    stream: str
    get: str


_CURRENT = _Version("1.0", "SendMessage", "SendStreamingMessage", "GetTask")
_EARLIER = _Version("0.3", "message/send", "message/stream", "tasks/get")


@dataclass
class _Task:
    """A task as its updates leave it. A bare message is a task with no state."""

    id: Any = None
    context: Any = None
    state: str = ""
    message: str = ""
    last_said: str = ""
    artifacts: dict[str, str] = field(default_factory=dict)

    def update(self, result: Any) -> None:
        result = next((inner for name in _WRAPPERS if isinstance(inner := at(result, name), dict)), result)
        self.context = at(result, "contextId") or self.context
        self.id = at(result, "taskId") or (at(result, "status") and at(result, "id")) or self.id
        if status := at(result, "status"):
            self.state = str(at(status, "state")).lower().removeprefix("task_state_").replace("_", "-")
            self.message = _text(at(status, "message"))
        elif at(result, "parts"):
            self.state, self.message = "", _text(result)
        last = at(result, "history", -1)
        from_agent = _text(last) if at(last, "role") in ("agent", "ROLE_AGENT") else ""
        self.last_said = self.message or from_agent or self.last_said
        for number, artifact in enumerate(
            _listed(at(result, "artifacts")) or _listed([at(result, "artifact")])
        ):
            name = str(at(artifact, "artifactId") or number)
            self.artifacts[name] = (self.artifacts.get(name, "") if at(result, "append") else "") + _text(
                artifact
            )


class A2a(Service):
    _path: str | None = None
    _version = _EARLIER
    _streams = False
    _task = _Task()
    # The artifacts that the task had before this turn.
    _known: dict[str, str]

    async def ask(self, values: Values) -> Response:
        if self._path is None:
            await self._read_card(self.endpoint.target_for(values))
        before, is_current = self._task, self._version is _CURRENT
        goes_on = before.state in _WAITING_FOR_US
        self._task, self._known = _Task(context=before.context), before.artifacts if goes_on else {}
        message = {
            "messageId": str(uuid.uuid4()),
            "role": "ROLE_USER" if is_current else "user",
            "parts": [{"text": values["task"]} | ({} if is_current else {"kind": "text"})],
            **({} if is_current else {"kind": "message"}),
            **({"contextId": before.context} if before.context else {}),
            **({"taskId": before.id} if goes_on else {}),
        }
        method = self._version.stream if self._streams else self._version.send
        response = await self._call(method, {**self.endpoint.json_for(values), "message": message})
        while self._task.state in _UNDER_WAY:
            await asyncio.sleep(_POLL_SECONDS)
            response = await self._call(self._version.get, {"id": self._task.id})
        return response

    def read(self, response: Response, parts: list[Part]) -> str:
        task = self._task
        made = [text for name, text in task.artifacts.items() if text != self._known.get(name)]
        if task.state in _FAILED and not task.message:
            raise NoReply("error", f"The task's state is {task.state}.", response.status)
        return "\n\n".join(dict.fromkeys(filter(None, (task.message, *made)))) or task.last_said

    async def _call(self, method: str, params: object) -> Response:
        body = json.dumps({"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params})
        response = await self.send("POST", self._path or "/", body, **{"a2a-version": self._version.number})
        for part in parts_of(response.good()):
            if at(part.value, "error"):
                raise NoReply("error", part.text, response.status)
            self._task.update(at(part.value, "result"))
        return response

    async def _read_card(self, given: str) -> None:
        card = None
        for target in dict.fromkeys(base + name for base in (given.rstrip("/"), "") for name in _CARDS):
            card = card or await self.look_up(target)
        self._streams = at(card, "capabilities", "streaming") is True
        offered = [
            each
            for each in _listed(at(card, "supportedInterfaces"))
            if at(each, "protocolBinding") == "JSONRPC"
        ]
        current = [each for each in offered if not str(at(each, "protocolVersion")).startswith("0.")]
        self._version = _CURRENT if current else _EARLIER
        self._path = given
        # Only the path is taken from the card, whose host is the one that the agent has when it is deployed.
        if not self.endpoint.target and isinstance(url := at([*current, *offered, card][0], "url"), str):
            with contextlib.suppress(ValueError):
                self._path = "/" + quote(urlsplit(url).path, safe="%/:@").lstrip("/")


def _listed(value: object) -> list[Any]:
    return [each for each in value if each] if isinstance(value, list) else []


def _text(holder: object) -> str:
    """Of a message or an artifact. Its data is its text only where it has no other."""
    parts = _listed(at(holder, "parts"))
    texts = [text for part in parts if isinstance(text := at(part, "text"), str)]
    return "\n".join(texts or [json.dumps(data) for part in parts if (data := at(part, "data"))])
