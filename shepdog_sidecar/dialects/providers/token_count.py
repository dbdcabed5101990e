"""Counting a prompt's tokens. Left as `http`, it would pass for a write."""

from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.values import Json


class TokenCount(Dialect):
    name = "token-count"
    post_paths = (
        "/messages/count_tokens",
        "/responses/input_tokens",
        ":countTokens",
        "/count-tokens:rawPredict",
        "/model/.+/count-tokens",
    )
    on_any_path = False
    has_calls = False

    @staticmethod
    def recognises(event: Json) -> bool:
        return bool(event.keys() & {"input_tokens", "inputTokens", "totalTokens"})

    def feed(self, event: Json) -> None:
        """The count is left out: those tokens were not spent."""
