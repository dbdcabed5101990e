"""What every dialect has in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shepdog_sidecar.dialects.calls import Call, Calls
from shepdog_sidecar.dialects.limits import MAX_MODEL_NAME, MAX_TEXT, OverCap
from shepdog_sidecar.dialects.reading import Reading, ToolCall, Words
from shepdog_sidecar.dialects.texts import Texts
from shepdog_sidecar.dialects.usage import Usage, UsageKeys
from shepdog_sidecar.dialects.values import Json, check_size, text


class Dialect(ABC):
    """One response, read event by event. A whole JSON document is a stream of one event."""

    name: ClassVar[str]
    # Patterns for the end of a path. A group named `model` gives the model if the response does not.
    post_paths: ClassVar[tuple[str, ...]]
    get_paths: ClassVar[tuple[str, ...]] = ()
    usage_keys: ClassVar[UsageKeys] = UsageKeys("prompt_tokens", "completion_tokens")
    # False where the shape is too common to mean anything away from the dialect's own paths.
    on_any_path: ClassVar[bool] = True
    # False where no response can hold a call, so that a large one need not be kept.
    has_calls: ClassVar[bool] = True
    # True where one whole JSON object may be only the first line of a stream.
    streams_lines: ClassVar[bool] = False

    def __init__(self) -> None:
        self.model: str | None = None
        self.usage = Usage(self.usage_keys)
        self.texts = Texts()
        self.calls = Calls()
        # The model has stopped, though usage may follow.
        self.stopped = False
        # The terminal event has come: nothing follows.
        self.finished = False
        # The provider gave up in mid-response, however tidily it then ended the stream.
        self.failed = False

    @staticmethod
    @abstractmethod
    def recognises(event: Json) -> bool:
        """Whether an event, or the start of one, has a shape that no ordinary API would give."""

    @abstractmethod
    def feed(self, event: Json) -> None: ...

    def final_calls(self) -> list[Call]:
        return self.calls.standing()

    def final_texts(self) -> Texts:
        return self.texts

    def note_model(self, model: object) -> None:
        self.model = text(model)[:MAX_MODEL_NAME] or self.model

    def reading(self, *, truncated: bool = False, unparsed: bool = False, gap: str | None = None) -> Reading:
        client: list[ToolCall] = []
        server: list[ToolCall] = []
        final_arguments = ""
        try:
            calls = self.final_calls()
            # The parsed arguments are all kept, so the cap on values holds for them together.
            check_size("".join(call.spelled() for call in calls))
            for call in calls:
                (server if call.server else client).append(call.finish())
                if call.is_final and len(call.spelled()) <= MAX_TEXT:
                    final_arguments = call.spelled()
        except OverCap as over:
            gap = gap or over.gap
        blocks, usage = self.final_texts().finish(), self.usage
        return Reading(
            "model",
            self.name,
            self.model,
            usage.input,
            usage.output,
            tuple(client),
            tuple(server),
            truncated=truncated or self.failed or gap is not None,
            unparsed=unparsed,
            gap=gap,
            cached_tokens=usage.cached,
            thinking_tokens=usage.thinking,
            tokens=usage.total,
            prompt_tokens=usage.prompt,
            words=Words(blocks, final_arguments) if blocks or final_arguments else None,
        )
