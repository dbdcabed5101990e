"""What every dialect has in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shepdog_sidecar.dialects.calls import Call, Calls
from shepdog_sidecar.dialects.limits import MAX_MODEL_NAME, OverCap
from shepdog_sidecar.dialects.reading import Reading, ToolCall
from shepdog_sidecar.dialects.values import Json, count, obj, text


class Dialect(ABC):
    """One response, read event by event. A whole JSON document is a stream of one event."""

    name: ClassVar[str]
    # Patterns for the end of a path. A group named `model` gives the model if the response does not.
    post_paths: ClassVar[tuple[str, ...]]
    get_paths: ClassVar[tuple[str, ...]] = ()
    # False where the shape is too common to mean anything away from the dialect's own paths.
    on_any_path: ClassVar[bool] = True
    # False where no response can hold a call, so that a large one need not be kept.
    has_calls: ClassVar[bool] = True
    # True where one whole JSON object may be only the first line of a stream.
    streams_lines: ClassVar[bool] = False

    def __init__(self) -> None:
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.calls = Calls()
        # The model has stopped, though usage may follow.
        self.stopped = False
        # The terminal event has come: nothing follows.
        self.finished = False

    @staticmethod
    @abstractmethod
    def recognises(event: Json) -> bool:
        """Whether an event, or the start of one, has a shape that no ordinary API would give."""

    @abstractmethod
    def feed(self, event: Json) -> None: ...

    def final_calls(self) -> list[Call]:
        return self.calls.standing()

    def note_model(self, model: object) -> None:
        self.model = text(model)[:MAX_MODEL_NAME] or self.model

    def note_usage(self, usage: object, input_key: str, output_key: str) -> None:
        figures = obj(usage)
        if not figures:
            return
        if (tokens := count(figures.get(input_key))) is not None:
            self.input_tokens = tokens
        if (tokens := count(figures.get(output_key))) is not None:
            self.output_tokens = tokens

    def reading(self, *, truncated: bool = False, unparsed: bool = False, gap: str | None = None) -> Reading:
        client: list[ToolCall] = []
        server: list[ToolCall] = []
        try:
            for call in self.final_calls():
                (server if call.server else client).append(call.finish())
        except OverCap as over:
            gap = gap or over.gap
        return Reading(
            "model",
            self.name,
            self.model,
            self.input_tokens,
            self.output_tokens,
            tuple(client),
            tuple(server),
            truncated=truncated or gap is not None,
            unparsed=unparsed,
            gap=gap,
        )
