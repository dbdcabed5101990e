"""Gemini's Interactions API: in its `steps`, and in the `outputs` of its first version."""

from shepdog_sidecar.dialects.calls import Call, Calls
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.texts import Texts
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, count, label, obj, objects

# Ordinary APIs have a `/v1/interactions` too, so there only the shape tells.
_PATH = r"/(?:v1(?:alpha|beta)\d*|projects/[^/]+/locations/[^/]+)/interactions"
_TERMINAL = ("interaction.completed", "interaction.complete", "interaction.cancelled")
_STEPS = ("model_output", "function_call", "thought")


class GeminiInteractions(Dialect):
    name = "gemini-interactions"
    post_paths = (_PATH,)
    get_paths = (f"{_PATH}/[^/]+",)
    usage_keys = UsageKeys(
        "total_input_tokens",
        "total_output_tokens",
        "total_tokens",
        cache_read=("total_cached_tokens",),
        thinking=("total_thought_tokens",),
        thinking_apart=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int | None, Call] = {}
        # The steps that hold something other than the model's words, such as the prompt.
        self._not_output: int | None = None

    @staticmethod
    def recognises(event: Json) -> bool:
        kind = label(event.get("event_type"))
        if kind.startswith(("step.", "content.")):
            part = obj(event.get("step") or event.get("delta") or event.get("content"))
            return "index" in event and part.get("type") in (*_STEPS, "text", "arguments_delta")
        interaction = obj(event.get("interaction")) if kind.startswith("interaction.") else event
        steps = objects(interaction.get("steps") or interaction.get("outputs"))
        return "status" in interaction and (
            any(step.get("type") in _STEPS for step in steps)
            or (interaction.get("object") == "interaction" and isinstance(interaction.get("model"), str))
            or ("total_input_tokens" in obj(interaction.get("usage")) and bool(steps or kind))
        )

    def feed(self, event: Json) -> None:
        kind, index = event.get("event_type"), count(event.get("index"))
        if kind in ("step.delta", "content.delta"):
            self._part(index, obj(event.get("delta")))
            self.usage.note(obj(event.get("metadata")).get("total_usage"))
        elif kind in ("step.start", "content.start"):
            self._start(index, obj(event.get("step") or event.get("content")))
        elif kind is None:
            self._interaction(event)
        else:
            self.usage.note(event.get("usage"))
            self._interaction(obj(event.get("interaction")))
            self.finished = kind in _TERMINAL

    def _interaction(self, interaction: Json) -> None:
        self.note_model(interaction.get("model") or interaction.get("agent"))
        self.usage.note(interaction.get("usage"))
        steps = objects(interaction.get("steps") or interaction.get("outputs"))
        # The last event may repeat what was streamed, or only some of it.
        if steps and sum(label(step.get("type")).endswith("_call") for step in steps) >= len(self.calls):
            self.calls, self.texts = Calls(), Texts()
            for index, step in enumerate(steps):
                self._start(index, step)

    def _start(self, index: int | None, step: Json) -> None:
        self._open.pop(index, None)
        self._not_output = None if step.get("type") in ("model_output", "text") else index
        for part in [step, *objects(step.get("content"))]:
            self._part(index, part)

    def _part(self, index: int | None, part: Json) -> None:
        kind = label(part.get("type"))
        if kind == "text":
            if index != self._not_output:
                self.texts.append(index, part.get("text"))
        elif kind == "arguments_delta":
            if call := self._open.get(index):
                call.append(part.get("arguments"))
        elif kind.endswith("_call"):
            if index not in self._open:
                self._open[index] = self.calls.add(kind.removesuffix("_call"), server=kind != "function_call")
            call = self._open[index]
            call.rename(part.get("name"))
            call.id = label(part.get("id")) or call.id
            if part.get("arguments"):
                call.set(part["arguments"])
