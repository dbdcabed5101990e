"""Embeddings. They hold no calls, but left as `http` they would pass for a write."""

from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.values import Json, objects


class Embeddings(Dialect):
    name = "embeddings"
    post_paths = (
        "/embeddings",
        "/api/embed",
        "/models/(?P<model>[^/]+):(?:embedContent|batchEmbedContents)",
        "/model/(?P<model>[^/]*embed[^/]*)/invoke",
    )
    # A vector store echoes what it is given in much the same shape.
    on_any_path = False
    has_calls = False

    @staticmethod
    def recognises(event: Json) -> bool:
        if any("embedding" in item for item in objects(event.get("data"))):
            return True
        return "embeddings" in event or ("embedding" in event and "id" not in event)

    def feed(self, event: Json) -> None:
        self.note_model(event.get("model"))
        self.usage.note(event.get("usage") or {"prompt_tokens": event.get("prompt_eval_count")})
