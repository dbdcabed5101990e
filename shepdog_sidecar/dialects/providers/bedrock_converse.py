"""Amazon Bedrock's Converse API, and Nova's own format, which is the same."""

from shepdog_sidecar.dialects.calls import Call
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.usage import UsageKeys
from shepdog_sidecar.dialects.values import Json, count, obj, objects


class BedrockConverse(Dialect):
    name = "bedrock-converse"
    post_paths = (
        "/model/(?P<model>.+)/converse(?:-stream)?",
        r"/model/(?P<model>[^/]*amazon\.nova[^/]*)/invoke(?:-with-response-stream)?",
    )
    usage_keys = UsageKeys(
        "inputTokens",
        "outputTokens",
        "totalTokens",
        cache_read=("cacheReadInputTokens", "cacheReadInputTokenCount"),
        cache_written=("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
        cache_apart=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int | None, Call] = {}

    @staticmethod
    def recognises(event: Json) -> bool:
        if event.keys() & {"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"}:
            return True
        if "stopReason" in event and "inputTokens" in obj(event.get("usage")):
            return True
        message = obj(obj(event.get("output")).get("message"))
        return isinstance(message.get("content"), list) and bool(event.keys() & {"stopReason", "metrics"})

    def feed(self, event: Json) -> None:
        if block := obj(event.get("contentBlockDelta")):
            index, delta = count(block.get("contentBlockIndex")), obj(block.get("delta"))
            self.texts.append(index, delta.get("text"))
            if call := self._open.get(index):
                call.append(obj(delta.get("toolUse")).get("input"))
        elif block := obj(event.get("contentBlockStart")):
            if use := obj(obj(block.get("start")).get("toolUse")):
                self._open[count(block.get("contentBlockIndex"))] = self._add(use)
        elif "messageStop" in event:
            self.stopped = True
        elif "metadata" in event:
            self._summary(obj(event["metadata"]))
            self.finished = self.stopped
        else:
            for part in objects(obj(obj(event.get("output")).get("message")).get("content")):
                for written in [part, *objects(obj(part.get("citationsContent")).get("content"))]:
                    self.texts.add(written.get("text"))
                if use := obj(part.get("toolUse")):
                    self._add(use)
            self._summary(event)

    def _add(self, use: Json) -> Call:
        server = use.get("type") == "server_tool_use"
        return self.calls.add(use.get("name"), use.get("input"), id=use.get("toolUseId"), server=server)

    def _summary(self, summary: Json) -> None:
        self.usage.note(summary.get("usage"))
        self.note_model(obj(obj(summary.get("trace")).get("promptRouter")).get("invokedModelId"))
