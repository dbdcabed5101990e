"""Scripted models, reached through the proxy: what the client ends with is what the record has."""

import json
import threading
import time

import pytest

from tests.dialects import samples
from tests.dialects.samples import CALLS, CHAT, EVENTS, FIRST, HEAD, SAMPLES, SECOND, TAIL, WHOLE, piece
from tests.dialects.wire import ASK, COMPRESSORS, call, cut_every, on_chain, spell, sse
from tests.support.origins import END, STREAM, answering, chunk, head, reply
from tests.support.serve import SECONDS, picked

EXPECTED = [{"name": each.name, "args_sha256": each.args_sha256} for each in CALLS]
PROMPT = [{"role": "user", "content": "MARKER"}]


def streamed(body, size=37):
    return STREAM + b"".join(map(chunk, cut_every(body, size))) + END


def named(events):
    return b"".join(b"event: %s\n%s" % (event["type"].encode(), sse([event])) for event in events)


def ask_openai_chat(url, options):
    import openai

    client = openai.OpenAI(base_url=f"{url}v1", api_key="k", http_client=openai.DefaultHttpxClient(**options))
    with client, client.chat.completions.stream(model="m", messages=PROMPT) as stream:
        calls = stream.get_final_completion().choices[0].message.tool_calls
    return [(each.function.name, json.loads(each.function.arguments)) for each in calls]


def ask_openai_responses(url, options):
    import openai

    client = openai.OpenAI(base_url=f"{url}v1", api_key="k", http_client=openai.DefaultHttpxClient(**options))
    with client, client.responses.stream(model="m", input="MARKER") as stream:
        return [(each.name, json.loads(each.arguments)) for each in stream.get_final_response().output]


def ask_anthropic(url, options):
    import anthropic

    client = anthropic.Anthropic(
        base_url=url, api_key="k", http_client=anthropic.DefaultHttpxClient(**options)
    )
    with client, client.messages.stream(model="m", max_tokens=9, messages=PROMPT) as stream:
        blocks = stream.get_final_message().content
    return [(each.name, each.input) for each in blocks if each.type == "tool_use"]


def ask_gemini(url, options):
    from google import genai

    with genai.Client(api_key="k", http_options={"base_url": url, "client_args": options}) as client:
        stream = client.models.generate_content_stream(model="m", contents="MARKER")
        return [(each.name, each.args) for event in stream for each in event.function_calls or ()]


ITEMS = [samples.item(1, HEAD + TAIL), samples.item(2, WHOLE)]
RESPONSE_EVENTS = [
    samples.CREATED,
    samples.item_event("added", 0, samples.item(1, "")),
    *(
        {
            "type": "response.function_call_arguments.delta",
            "item_id": "fc_1",
            "output_index": 0,
            "delta": text,
        }
        | {"sequence_number": number}
        for number, text in enumerate((HEAD, TAIL))
    ),
    samples.item_event("done", 0, ITEMS[0]),
    *(samples.item_event(stage, 1, ITEMS[1]) for stage in ("added", "done")),
    {"type": "response.completed", "response": samples.response(*ITEMS)},
]
CHAT_EVENTS = json.loads(json.dumps(EVENTS["chat"]).replace('"function":', '"type": "function", "function":'))


@pytest.mark.parametrize(
    ("dialect", "ask", "body"),
    [
        ("openai-chat", ask_openai_chat, sse(CHAT_EVENTS)),
        ("openai-responses", ask_openai_responses, named(RESPONSE_EVENTS)),
        ("anthropic", ask_anthropic, named(EVENTS["anthropic"])),
        ("gemini", ask_gemini, sse(EVENTS["gemini"])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_an_official_client_ends_with_the_calls_that_the_record_has(caller, origin, dialect, ask, body):
    calls = ask(origin(streamed(body)).url(), {"proxy": caller.proxy, "verify": caller.trust()})
    assert calls == [("weather", FIRST), ("weather", SECOND)]
    line = caller.line()
    assert line["tool_calls"] == [on_chain(call(*each)) for each in calls]
    facts = picked(line, "kind", "dialect", "model", "input_tokens", "output_tokens", "truncated")
    assert facts == ("model", dialect, "m", 11, 7, None)


@pytest.mark.parametrize("http2", [False, True])
def test_every_dialect_is_read_and_no_text_reaches_the_record(caller, origin, http2):
    bodies = (streamed(sample.body) for sample in SAMPLES)
    server = origin(answering(lambda _: next(bodies).replace(b"\r\n", b"\r\nx-reply: MARKER\r\n", 1)))
    with caller.client(http2=http2, headers={"authorization": "Bearer MARKER", "x-MARKER": "1"}) as client:
        for sample in SAMPLES:
            response = client.post(server.url(sample.path), params={"key": "MARKER"}, content=ASK)
            assert response.content == sample.body
    assert [picked(line, "dialect", "tool_calls") for line in caller.lines()] == [
        (sample.dialect, EXPECTED) for sample in SAMPLES
    ]
    assert "marker" not in (caller.serve.record.read_text() + "".join(caller.serve.log)).lower()


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_stream_is_read_and_delivered_still_compressed(caller, origin, encoding):
    packed, asked = (COMPRESSORS[encoding](body) for body in (sse(EVENTS["chat"]), ASK))
    server = origin(
        streamed(packed, 9).replace(b"\r\n", b"\r\ncontent-encoding: %s\r\n" % encoding.encode(), 1)
    )
    request = {"content": asked, "headers": {"content-encoding": encoding}}
    with caller.client() as client, client.stream("POST", server.url(CHAT), **request) as response:
        assert b"".join(response.iter_raw()) == packed
    assert server.requests[0].body == asked
    assert picked(caller.line(), "tool_calls", "response_bytes") == (EXPECTED, len(packed))


@pytest.mark.parametrize("failed", [False, True])
def test_an_mcp_call_in_a_zstd_request_is_recorded_by_name_and_hash(caller, origin, failed):
    server = origin(reply(spell({"jsonrpc": "2.0", "id": 1, "result": {"isError": failed}})))
    body = COMPRESSORS["zstd"](spell(samples.rpc("tools/call", name="weather", arguments=FIRST)))
    caller.request("POST", server.url("/mcp"), content=body, headers={"content-encoding": "zstd"})
    assert caller.line("http")["mcp_calls"] == [EXPECTED[0] | {"failed": failed}]


@pytest.mark.parametrize("http2", [False, True])
def test_an_event_arrives_before_the_next_is_sent(caller, origin, http2):
    received = threading.Semaphore(0)

    def script(peer):
        peer.request()
        peer.send(STREAM)
        for event in EVENTS["chat"]:
            peer.send(chunk(sse([event])))
            received.acquire(timeout=SECONDS * 2)
        peer.send(END)

    url = origin(script).url(CHAT)
    with caller.client(http2=http2) as client, client.stream("POST", url, content=ASK) as response:
        pieces = response.iter_raw()
        for event in EVENTS["chat"]:
            assert next(pieces) == sse([event])
            received.release()
        assert list(pieces) == []
    assert caller.line()["tool_calls"] == EXPECTED


@pytest.mark.slow
def test_a_large_call_after_a_silence_is_recorded_whole(caller, origin):
    arguments = {"text": "x" * 5_000_000}
    fragments = [piece(arguments=each) for each in cut_every(json.dumps(arguments), 50_000)]

    def script(peer):
        peer.request()
        peer.send(STREAM + chunk(sse([piece(0, "a", "write")])))
        time.sleep(3)
        peer.send(chunk(sse([*fragments, "[DONE]"])) + END)

    caller.request("POST", origin(script).url(CHAT), content=ASK)
    assert picked(caller.line(), "tool_calls", "truncated") == ([on_chain(call("write", arguments))], None)


def test_two_ids_on_one_index_are_two_calls(caller, origin):
    events = [piece(0, "a", "weather", HEAD + TAIL), piece(0, "b", "weather", WHOLE), "[DONE]"]
    caller.request("POST", origin(streamed(sse(events))).url(CHAT), content=ASK)
    assert caller.line()["tool_calls"] == EXPECTED


def test_a_client_that_leaves_in_mid_stream_still_gives_a_line_and_frees_the_server(caller, origin):
    freed = threading.Event()

    def script(peer):
        peer.request()
        peer.send(STREAM + chunk(sse([piece(0, "a", "weather", HEAD)])))
        peer.wait_for_close()
        freed.set()

    with caller.client() as client, client.stream("POST", origin(script).url(CHAT), content=ASK) as response:
        next(response.iter_raw())
    assert freed.wait(SECONDS)
    half = [on_chain(call("weather", HEAD.encode()))]
    assert picked(caller.line(), "tool_calls", "truncated", "error") == (half, True, "client_closed")


def test_a_body_that_cannot_be_parsed_is_delivered_and_marked(caller, origin):
    server = origin(head(content_type="application/json", content_length=9) + b'{"cho: ]]')
    assert caller.request("POST", server.url(CHAT), content=ASK).content == b'{"cho: ]]'
    assert picked(caller.line(), "kind", "unparsed") == ("model", True)
