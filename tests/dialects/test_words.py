import json

import pytest

from shepdog_sidecar.dialects import SocketTap
from shepdog_sidecar.dialects.limits import MAX_TEXT, MAX_TEXT_BLOCKS
from tests.dialects import samples as s
from tests.dialects.wire import aws, frames, read, spell, sse

SAID = {"type": "message", "content": [{"type": "output_text", "text": "Sent."}]}
DELTA = {"type": "response.output_text.delta", "output_index": 0, "delta": "Sent."}
THINKING = {"type": "thinking", "thinking": "Hmm."}
REASONING = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm."}]}
BODIES = {
    "chat": sse([s.chunk(reasoning_content="Hmm."), s.chunk(content="Se"), s.chunk(content="nt.")]),
    "chat in parts": spell(s.completion(content=[THINKING, {"type": "text", "text": "Sent."}])),
    "chat with two choices": sse([s.chunk(content="Sent."), s.chunk(choice=1, content="No.")]),
    "chat with the message repeated": sse([s.chunk(content="Sent."), s.completion(content="Sent.")]),
    "completions": spell({"object": "text_completion", "choices": [{"text": "Sent."}]}),
    "responses in items alone": sse([s.CREATED, s.item_event("done", 0, SAID), s.COMPLETED]),
    "responses three times over": sse(
        [DELTA, s.item_event("done", 0, SAID), s.COMPLETED | {"response": s.response(REASONING, SAID)}]
    ),
    "anthropic": spell(s.message(THINKING, {"type": "text", "text": "Sent."})),
    "ollama": spell({"model": "m", "response": "Sent.", "thinking": "Hmm.", "done": True}),
    "bedrock": aws(
        {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
        for index, delta in enumerate([{"reasoningContent": {"text": "Hmm."}}, {"text": "Sent."}])
    ),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_the_text_comes_once_and_without_the_thinking(body):
    assert read("/gateway", [body]).words.blocks == ("Sent.",)


def test_a_socket_gives_the_text_too():
    (ended,) = SocketTap(s.RESPONSES, "").server_data(frames(s.EVENTS["responses"]))
    assert ended.reading.words.blocks == (s.TEXT,)


def test_a_surrogate_pair_split_over_two_events_is_one_character():
    assert read(s.CHAT, [sse(s.chunk(content=half) for half in "\ud83d\udc11")]).words.blocks == ("🐑",)


def test_only_the_end_of_a_long_text_is_kept():
    pieces = [f"{number:01000}" for number in range(500)]
    streamed = read(s.CHAT, [sse(s.chunk(content=piece) for piece in pieces)])
    assert streamed.words.blocks == ("".join(pieces)[-MAX_TEXT:],)
    numbers = tuple(map(str, range(2000)))
    many = read(s.MESSAGES, [spell(s.message(*({"type": "text", "text": each} for each in numbers)))])
    assert many.words.blocks == numbers[-MAX_TEXT_BLOCKS:]


@pytest.mark.parametrize("sample", s.SAMPLES, ids=repr)
def test_arguments_are_kept_only_for_a_final_answer_tool(sample):
    assert read(sample.path, [sample.body]).words.final_arguments == ""
    # The name has the same length, which AWS's framing needs. Its chunks hide the name in base64.
    if sample.form != "bedrock-stream":
        renamed = sample.body.replace(b'"weather"', b'"finish" ')
        assert json.loads(read(sample.path, [renamed]).words.final_arguments) == s.SECOND
