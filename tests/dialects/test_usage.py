import pytest

from tests.dialects import samples as s
from tests.dialects.wire import read, spell, sse

CONVERSE = {"output": {"message": {"content": []}}, "stopReason": "end_turn"}
CHAT_DETAILS = {
    "prompt_tokens_details": {"cached_tokens": 80},
    "completion_tokens_details": {"reasoning_tokens": 5},
}
RESPONSES_DETAILS = {
    "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 20},
    "output_tokens_details": {"reasoning_tokens": 5},
}
CACHE = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 20}
ROUND = {"input_tokens": 100, "output_tokens": 10}
CHAT = {"prompt_tokens": 100, "completion_tokens": 10}
GEMINI = {"promptTokenCount": 100, "candidatesTokenCount": 10, "cachedContentTokenCount": 80}
BEDROCK = {"inputTokens": 100, "outputTokens": 10, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 20}
INTERACTION = {"total_input_tokens": 100, "total_output_tokens": 10, "total_cached_tokens": 80}

# Each has 100 tokens in and 10 out. Then: the cached, the thinking, and the total.
CASES = {
    "chat holds both": (s.completion(), CHAT | CHAT_DETAILS, (80, 5, 110)),
    "chat with thinking only in its total": (s.completion(), CHAT | {"total_tokens": 900}, (0, 0, 900)),
    "chat with more thinking than output": (s.completion(), CHAT | {"reasoning_tokens": 50}, (0, 50, 160)),
    "chat with the cache named twice": (
        s.completion(),
        CHAT | CHAT_DETAILS | {"prompt_cache_hit_tokens": 80},
        (80, 5, 110),
    ),
    "responses holds both": (s.response(), ROUND | RESPONSES_DETAILS, (80, 5, 110)),
    "anthropic": (
        s.message(),
        ROUND | CACHE | {"output_tokens_details": {"thinking_tokens": 5}},
        (80, 5, 190),
    ),
    "anthropic after a compaction": (
        s.message(),
        ROUND | {"iterations": [ROUND | CACHE, ROUND]},
        (0, 0, 300),
    ),
    "bedrock": (CONVERSE, BEDROCK | {"totalTokens": 190}, (80, 0, 190)),
    "gemini": (s.parts(), GEMINI | {"thoughtsTokenCount": 5}, (80, 5, 115)),
    "interactions": (s.interaction(), INTERACTION | {"total_thought_tokens": 5}, (80, 5, 115)),
}


@pytest.mark.parametrize(("body", "usage", "expected"), CASES.values(), ids=CASES)
def test_every_token_counts_once(body, usage, expected):
    reading = read("/gateway", [spell(body | {"usageMetadata" if "candidates" in body else "usage": usage})])
    fields = reading.fields()
    assert (fields["input_tokens"], fields["output_tokens"]) == (100, 10)
    assert (fields.get("cached_tokens", 0), fields.get("thinking_tokens", 0), reading.tokens) == expected
    assert fields.get("total_tokens", 110) == reading.tokens


@pytest.mark.parametrize("repeated", [{}, CACHE, dict.fromkeys(CACHE)])
def test_a_stream_gives_its_cache_first_and_may_repeat_it(repeated):
    start = {"type": "message_start", "message": s.message() | {"usage": {"input_tokens": 100} | CACHE}}
    end = {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 10} | repeated}
    assert read(s.MESSAGES, [sse([start, end])]).tokens == 190
