"""Asking a service with a request that the user spelled out. The presets build on it."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from shepdog_sidecar.answer.transcript import Transcript
from shepdog_sidecar.drivers import replies
from shepdog_sidecar.drivers.client import Client, NewSocket, Response
from shepdog_sidecar.drivers.driver import NoReply, Reply
from shepdog_sidecar.drivers.endpoint import JSON, Endpoint, Values
from shepdog_sidecar.drivers.replies import Part

# Gives a transcript of what the model says from now on.
Listen = Callable[[], Transcript]

# Where a service names the session that it has begun, in lower case and with no `_` or `-`.
_SESSION_FIELDS = ("sessionid", "conversationid", "threadid", "chatid", "contextid")
_SESSION_HEADERS = ("x-session-id", "x-conversation-id", "x-thread-id")


class Service:
    def __init__(self, endpoint: Endpoint, new_socket: NewSocket, answer_from: str, listen: Listen) -> None:
        self.endpoint = endpoint
        self._client = Client(new_socket, endpoint.port)
        self._answer_from = answer_from
        self._listen = listen
        self._session = str(uuid.uuid4())
        self._messages: list[dict[str, str]] = []
        self._session_fields: dict[str, Any] = {}
        self._session_headers: dict[str, str] = {}

    async def open(self) -> None:
        await self._client.wait()

    def close(self) -> None:
        self._client.close()

    async def say(self, text: str) -> Reply:
        self._model = self._listen()
        self._messages.append({"role": "user", "content": text})
        response = await self.ask({"task": text, "session": self._session, "messages": self._messages})
        parts = replies.parts_of(response.good())
        replies.check_stream(response, parts)
        found = self.read(response, parts)
        named = replies.named_message(parts, self._answer_from, self._model)
        if not (message := (found if named is None else named).strip()):
            raise NoReply("no_message", response.text, response.status)
        self._messages.append({"role": "assistant", "content": message})
        return Reply(message, response.status)

    async def ask(self, values: Values) -> Response:
        endpoint = self.endpoint
        if endpoint.body is None:
            return await self.send(endpoint.method, endpoint.target_for(values))
        if not endpoint.sends_json:
            return await self.send(endpoint.method, endpoint.target_for(values), endpoint.text_for(values))
        body = endpoint.json_for(values)
        if isinstance(body, dict):
            body |= {name: value for name, value in self._session_fields.items() if not body.get(name)}
        return await self.send(endpoint.method, endpoint.target_for(values), json.dumps(body))

    def read(self, response: Response, parts: list[Part]) -> str:
        """The message, or blank. It also notes what keeps the session."""
        for fields in (part.value for part in parts if isinstance(part.value, dict)):
            for name, value in fields.items():
                if value and name.lower().replace("_", "").replace("-", "") in _SESSION_FIELDS:
                    self._session_fields[name] = value
        for name in _SESSION_HEADERS:
            if isinstance(value := response.headers[name], str):
                self._session_headers[name] = value
        return replies.find_message(response, parts, self._model)

    async def send(self, method: str, target: str, body: str | None = None, **own: str) -> Response:
        headers = {} if body is None else {"content-type": self.endpoint.content_type}
        headers |= self._session_headers | own | self.endpoint.headers_for({"session": self._session})
        return await self._client.request(method, target, headers, (body or "").encode(errors="replace"))

    async def look_up(self, target: str) -> Any:
        """What a service says of itself there, or None. Many say nothing."""
        try:
            return json.loads((await self.send("GET", target, accept=JSON)).good().text)
        except (NoReply, ValueError, RecursionError):
            return None
