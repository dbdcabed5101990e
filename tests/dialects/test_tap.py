import json
import subprocess
import sys

import pytest

from shepdog_sidecar.dialects import Tap, decode, is_model_request
from tests.dialects import samples as s
from tests.dialects.wire import COMPRESSORS, aws, call, cut_every, lines, read, spell, sse

ORDINARY = [
    b'{"id": "SM1", "status": "queued"}',
    b'{"type": "message", "role": "assistant", "content": [{"text": "hi"}]}',
    b'{"object": "response", "survey": 3}',
    b'{"choices": [{"message": "yes"}], "candidates": [{"name": "Ann"}]}',
    b'[{"id": 1}]',
    b'data: {"type": "response.saved", "response": {"id": 1}}\n\n',
    b"",
]


@pytest.mark.parametrize("path", [s.MESSAGES, "/responses", "/api/chat", "/orders"])
@pytest.mark.parametrize("body", ORDINARY)
def test_an_ordinary_api_stays_http_on_any_path(path, body):
    reading = read(path, [body], status=201)
    assert (reading.kind, reading.fields(), reading.gap) == ("http", {}, None)


@pytest.mark.parametrize("body", [b"OK", b"done", b"[1]", b"[]"])
def test_an_ordinary_request_with_a_plain_answer_stays_http(body):
    assert read(s.MESSAGES, [body], request=b'{"to": "Ann"}').kind == "http"


def test_a_downloaded_transcript_is_not_a_model_response():
    assert read("/log.json", [s.SAMPLES[0].body], method="GET").kind == "http"


@pytest.mark.parametrize(("status", "body"), [(429, b"<html>"), (200, b'{"error": {"code": 502}}')])
def test_an_error_on_a_model_path_is_a_model_line(status, body):
    reading = read(s.CHAT, [body], status=status)
    assert (reading.dialect, reading.truncated, reading.unparsed) == ("openai-chat", False, False)
    assert read("/orders", [body], status=status).kind == "http"


def test_no_response():
    assert Tap("POST", s.CHAT, "", "").close(False).fields()["truncated"] is True
    assert Tap("POST", "/orders", "", "").close(False).kind == "http"


@pytest.mark.parametrize(
    ("body", "encoding"),
    [(b"<html>", ""), (b'{"choices": nope}', ""), (b'{"id": ', ""), (b"{}", "gzip"), (b"{}", "rot13")],
)
def test_a_body_that_cannot_be_parsed_is_marked(body, encoding):
    assert read(s.CHAT, [body], encoding=encoding).fields()["unparsed"] is True


def test_a_bad_event_is_marked_and_the_rest_is_read():
    reading = read(s.CHAT, [sse(s.EVENTS["chat"][:2]), b"data: {nope\n\n", sse(s.EVENTS["chat"][2:])])
    assert (reading.tool_calls, reading.unparsed, reading.truncated) == (s.CALLS, True, False)


def test_a_byte_that_is_not_utf8_hides_no_call():
    assert read(s.CHAT, [s.SAMPLES[0].body.replace(b"says", b"\xff\t")]).tool_calls == s.CALLS


@pytest.mark.parametrize("complete", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        (s.CHAT, sse(s.EVENTS["chat"][:2]) + b'data: {"cho'),
        (s.RESPONSES, sse(s.EVENTS["responses"][:4])),
        (s.MESSAGES, sse([*s.EVENTS["anthropic"][:6], {"type": "error", "error": {}}])),
        ("/model/m/converse-stream", aws(s.EVENTS["bedrock"][:5])[:-9]),
    ],
    ids=["chat", "responses", "anthropic", "bedrock"],
)
def test_a_cut_in_mid_argument_keeps_what_it_had(path, body, complete):
    reading = read(path, [body], complete=complete)
    assert reading.tool_calls == (call("weather", s.HEAD.encode()),)
    assert (reading.truncated, reading.unparsed) == (True, False)


def test_a_cut_document_keeps_what_it_had():
    reading = read(s.CHAT, [s.SAMPLES[0].body[:-10]], complete=False)
    assert (reading.tool_calls, reading.truncated, reading.unparsed) == (s.CALLS, True, False)


def test_ollama_cut_after_its_first_line():
    assert read("/api/chat", [lines(s.EVENTS["ollama"][:1])]).truncated


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("chat", sse), ("responses", sse), ("anthropic", sse), ("ollama", lines), ("bedrock", aws)],
)
def test_finished_comes_with_the_terminal_event_and_no_sooner(name, spelling):
    tap = Tap("POST", "/gateway", "application/json", "")
    tap.response_start(200, "", "")
    for event in s.EVENTS[name]:
        assert not tap.finished
        tap.response_data(spelling([event]))
    assert tap.finished
    assert not tap.close(False).truncated


@pytest.mark.parametrize("encoding", COMPRESSORS)
@pytest.mark.parametrize("size", [1, 61, 1 << 20])
def test_compressed_streams(encoding, size):
    body = COMPRESSORS[encoding](sse([s.chunk(content="x" * 300_000), *s.EVENTS["chat"]]))
    reading = read(s.CHAT, cut_every(body, size), encoding=encoding)
    assert (reading.tool_calls, reading.truncated, reading.unparsed) == (s.CALLS, False, False)


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_member_for_each_event(encoding):
    body = b"".join(COMPRESSORS[encoding](sse([event])) for event in s.EVENTS["chat"])
    assert read(s.CHAT, [body], encoding=encoding).tool_calls == s.CALLS


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_decode(encoding):
    plain = b"abc" * 100_000
    body = COMPRESSORS[encoding](plain)
    assert decode(body, encoding, len(plain)) == plain
    assert decode(body, encoding, len(plain) - 1) is None
    assert decode(body[:-3], encoding, len(plain)) is None
    assert decode(plain, "identity", len(plain)) == plain


def test_a_long_document_behind_a_gateway_is_known_by_its_start():
    body = spell(s.completion(content="x" * 3_000_000, tool_calls=s.FUNCTIONS))
    assert read("/gateway", cut_every(body, 50_000), request=b"{}").tool_calls == s.CALLS


def test_names_are_bounded_and_only_strings():
    calls = [{"function": {"name": "n" * 9999}}, {"function": {"name": {"MARKER": 1}, "arguments": "{}"}}]
    body = s.completion(tool_calls=calls) | {"model": ["MARKER"], "usage": {"prompt_tokens": "MARKER"}}
    reading = read(s.CHAT, [spell(body)])
    assert reading.tool_calls == (call("n" * 128, {}),)
    assert "MARKER" not in json.dumps(reading.fields())


def test_is_model_request():
    assert all(is_model_request("POST", sample.path) for sample in s.SAMPLES)
    assert not is_model_request("GET", s.CHAT)
    assert not is_model_request("POST", "/search?next=/v1/messages")
    assert not is_model_request("POST", "/v1/messages/batches")


def test_importing_loads_nothing_heavy():
    code = "import sys, shepdog_sidecar.dialects; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mitmproxy", "botocore", "pydantic", "pydantic_core"} & set(loaded)
