"""Anthropic Messages: direct, on Vertex, and on Bedrock."""

from shepdog_sidecar.dialects.calls import Call
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.usage import Usage, UsageKeys
from shepdog_sidecar.dialects.values import Json, count, obj, objects

_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")


class Anthropic(Dialect):
    name = "anthropic"
    post_paths = (
        "/v1/messages",
        "/publishers/anthropic/models/(?P<model>(?!count-tokens:)[^/]+):(?:rawPredict|streamRawPredict)",
        "/model/(?P<model>.*anthropic.*|arn:.*)/invoke(?:-with-response-stream)?",
    )
    usage_keys = UsageKeys(
        "input_tokens",
        "output_tokens",
        cache_read=("cache_read_input_tokens",),
        cache_written=("cache_creation_input_tokens",),
        thinking=("output_tokens_details.thinking_tokens",),
        cache_apart=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int | None, Call] = {}

    @staticmethod
    def recognises(event: Json) -> bool:
        kind = event.get("type")
        if kind == "message_start":
            return bool(obj(event.get("message")).keys() & {"model", "usage", "role"})
        if kind == "content_block_start":
            return "content_block" in event
        # A chat service's message has a type and content too, but no model and no reason to stop.
        return (
            (kind == "message" or event.get("role") == "assistant")
            and isinstance(event.get("content"), list)
            and bool(event.keys() & {"model", "stop_reason"} or "input_tokens" in obj(event.get("usage")))
        )

    def feed(self, event: Json) -> None:
        index = count(event.get("index"))
        match event.get("type"):
            case "content_block_delta":
                delta = obj(event.get("delta"))
                if call := self._open.get(index):
                    call.append(delta.get("partial_json"))
                else:
                    self.texts.append(index, delta.get("text"))
            case "content_block_start":
                self._open.pop(index, None)
                if call := self._block(index, obj(event.get("content_block"))):
                    self._open[index] = call
            case "content_block_stop":
                # The API tells the client not to run a block that it marks incomplete.
                if (call := self._open.pop(index, None)) and event.get("incomplete") is True:
                    call.withdrawn = True
            case "message_start":
                self._message(obj(event.get("message")))
            case "message_delta":
                self._usage(obj(event.get("usage")))
                self.stopped = self.stopped or bool(obj(event.get("delta")).get("stop_reason"))
            case "message_stop":
                self.finished = True
            case "message" | None:
                self._message(event)

    def _message(self, message: Json) -> None:
        for index, block in enumerate(objects(message.get("content"))):
            self._block(index, block)
        self.note_model(message.get("model"))
        self._usage(obj(message.get("usage")))

    def _usage(self, figures: Json) -> None:
        self.usage.note(figures)
        # The top-level figures leave out some rounds, such as a compaction of the context.
        total = 0
        for iteration in objects(figures.get("iterations")):
            usage = Usage(self.usage_keys)
            usage.note(iteration)
            total += usage.total
        self.usage.stated_total = count(total) or self.usage.stated_total

    def _block(self, index: int | None, block: Json) -> Call | None:
        kind = block.get("type")
        if kind == "text":
            self.texts.append(index, block.get("text"))
        elif kind == "fallback":
            self.note_model(obj(block.get("to")).get("model"))
        if kind not in _BLOCKS:
            return None
        return self.calls.add(
            block.get("name"), block.get("input"), id=block.get("id"), server=kind != "tool_use"
        )
