"""Ollama's own API. Its `/v1` is a look-alike of OpenAI's."""

from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, obj, objects


class Ollama(Dialect):
    name = "ollama"
    post_paths = ("/api/chat", "/api/generate")
    usage_keys = UsageKeys("prompt_eval_count", "eval_count", cache_read=("prompt_eval_cached_count",))
    streams_lines = True

    @staticmethod
    def recognises(event: Json) -> bool:
        if not isinstance(event.get("model"), str):
            return False
        if "role" in obj(event.get("message")):
            # `done` comes after the message, so the start of a long document lacks it.
            return "done" in event or "created_at" in event
        return isinstance(event.get("done"), bool) and isinstance(event.get("response"), str)

    def feed(self, event: Json) -> None:
        self.note_model(event.get("model"))
        self.usage.note(event)
        self.texts.append(0, obj(event.get("message")).get("content") or event.get("response"))
        for call in objects(obj(event.get("message")).get("tool_calls") or event.get("tool_calls")):
            function = obj(call.get("function"))
            self.calls.add(function.get("name"), function.get("arguments"), id=call.get("id"))
        self.finished = event.get("done") is True
