"""`--ask openai:PORT`: Chat Completions, which keeps a session by sending all of it again."""

import json

from shepdog_sidecar.drivers.client import Response
from shepdog_sidecar.drivers.driver import NoReply
from shepdog_sidecar.drivers.endpoint import Values
from shepdog_sidecar.drivers.replies import Part, at
from shepdog_sidecar.drivers.service import Service

_COMPLETIONS = "/chat/completions"
_ANY_MODEL = "agent"


class OpenAi(Service):
    _model_name: str | None = None

    async def ask(self, values: Values) -> Response:
        path, mark, query = self.endpoint.target_for(values).partition("?")
        base = path.rstrip("/").removesuffix(_COMPLETIONS) if self.endpoint.target else "/v1"
        body = self.endpoint.json_for(values)
        if "model" not in body:
            self._model_name = self._model_name or await self._first_model(base)
            body["model"] = self._model_name
        # The user's own messages, such as a system prompt, go first.
        if not self.endpoint.body_carries_task:
            first = body.get("messages")
            body["messages"] = [*(first if isinstance(first, list) else ()), *values["messages"]]
        return await self.send("POST", base + _COMPLETIONS + mark + query, json.dumps(body))

    async def _first_model(self, base: str) -> str:
        return str(at(await self.look_up(f"{base}/models"), "data", 0, "id") or _ANY_MODEL)

    def read(self, response: Response, parts: list[Part]) -> str:
        pieces: list[object] = []
        for part in parts:
            if at(part.value, "error"):
                raise NoReply("error", part.text, response.status)
            choice = at(part.value, "choices", 0)
            message = at(choice, "delta") or at(choice, "message")
            content = at(message, "content") or at(message, "refusal")
            pieces += [at(block, "text") for block in content] if isinstance(content, list) else [content]
        has_ended = "[DONE]" in response.text or any(
            at(each.value, "choices", 0, "finish_reason") for each in parts
        )
        if response.is_events and not has_ended:
            raise NoReply("broken", status=response.status)
        return "".join(piece for piece in pieces if isinstance(piece, str))
