import pytest

from tests.dialects import samples as s
from tests.dialects.wire import aws, call, read, spell, sse

A, B = call("f", {"a": 1}), call("f", {"b": 2})


@pytest.mark.parametrize("sample", s.SAMPLES, ids=repr)
@pytest.mark.parametrize("behind_gateway", [False, True])
def test_every_form_gives_the_same_fields(sample, behind_gateway):
    reading = read("/gateway/x" if behind_gateway else sample.path, [sample.body], request=b"{}")
    unnamed = behind_gateway and sample.dialect == "bedrock-converse"
    assert (reading.kind, reading.tokens, reading.gap) == ("model", 18, None)
    assert [each.arguments for each in reading.tool_calls] == [s.FIRST, s.SECOND]
    assert reading.words.blocks == (s.TEXT,)
    assert "MARKER" not in repr(reading)
    assert reading.fields() == {
        "dialect": sample.dialect,
        "model": None if unnamed else "m",
        "input_tokens": 11,
        "output_tokens": 7,
        "tool_calls": [{"name": each.name, "args_sha256": each.args_sha256} for each in s.CALLS],
        "server_tool_calls": [],
    }


CHAT_QUIRKS = {
    "name and id in every delta": ([(0, "x", "f", '{"a"'), (0, "x", "f", ":1}")], [A]),
    "name alone in every delta": ([(0, None, "f", '{"a":'), (0, None, "f", "{}}")], [call("f", {"a": {}})]),
    "first index of 1": ([(1, "x", "f", '{"a"'), (1, None, None, ":1}")], [A]),
    "two ids on one index": ([(0, "x", "f", '{"a":1}'), (0, "y", "f", "{"), (0, "", "", '"b":2}')], [A, B]),
    "two ids interleaved": (
        [(0, "x", "f", "{"), (0, "y", "f", "{"), (0, "x", "", '"a":1}'), (0, "y", "", '"b":2}')],
        [A, B],
    ),
    "one id on two indexes": ([(0, "x", "f", '{"a":1}'), (1, "x", "f", '{"b":2}')], [A, B]),
    "no index and no id": ([(None, "", "f", '{"a":1}'), (None, "", "f", '{"b":2}')], [A, B]),
    "the id null": ([(0, "null", "f", '{"a":1}'), (0, "null", "f", '{"b":2}')], [A, B]),
    "index only at first": ([(0, "x", "f", '{"a"'), (None, None, None, ":1}")], [A]),
    "new id for each piece": ([(0, "x", "f", '{"a"'), (0, "y", None, ":1}")], [A]),
    "name in pieces": ([(0, "x", "get_", ""), (0, None, "it", "")], [call("get_it", {})]),
    "name after arguments": ([(0, "x", None, '{"a":1}'), (0, None, "f", None)], [A]),
    "arguments as an object": ([(0, "x", "f", {"a": 1})], [A]),
    "arguments that are not JSON": ([(0, "x", "f", '{"a":')], [call("f", b'{"a":')]),
    "split surrogate pair": ([(0, "x", "f", '["\ud83d'), (0, "", "", '\udc11"]')], [call("f", ["🐑"])]),
    "two choices": ([(0, "x", "f", '{"b":2}', 1), (0, "y", "f", '{"a":1}', 0)], [A, B]),
    "blank placeholder": ([(0, "", "", "")], []),
}


@pytest.mark.parametrize(("pieces", "expected"), CHAT_QUIRKS.values(), ids=CHAT_QUIRKS)
def test_chat_stream_quirks(pieces, expected):
    assert list(read(s.CHAT, [sse(s.piece(*piece) for piece in pieces)]).tool_calls) == expected


def test_chat_legacy_and_custom_calls():
    legacy = [s.chunk(function_call={"name": "f"}), s.chunk(function_call={"arguments": '{"a":1}'})]
    custom = s.completion(
        tool_calls=[{"type": "custom", "custom": {"name": "sql", "input": "select 1"}}],
        function_call={"name": "", "arguments": ""},
    )
    assert read(s.CHAT, [sse(legacy)]).tool_calls == (A,)
    assert read(s.CHAT, [spell(custom)]).tool_calls == (call("sql", b"select 1"),)


def test_chat_message_repeated_after_the_deltas_is_not_more_calls():
    events = [*s.EVENTS["chat"][:-1], s.completion(tool_calls=s.FUNCTIONS)]
    assert read(s.CHAT, [sse(events)]).tool_calls == s.CALLS


def test_groq_usage_and_executed_tools():
    tool = {"index": 0, "type": "search", "arguments": '{"a":1}'}
    last = s.chunk("stop") | {"x_groq": {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}}
    events = [s.chunk(executed_tools=[tool]), s.chunk(executed_tools=[tool | {"output": "x"}]), last]
    reading = read(s.CHAT, [sse(events)])
    assert (reading.tokens, reading.tool_calls) == (7, ())
    assert reading.server_tool_calls == (call("search", {"a": 1}),)


ITEMS = [
    ({"type": "shell_call", "action": {"a": 1}}, "client", "shell_call"),
    ({"type": "local_shell_call", "action": {"a": 1}}, "client", "local_shell_call"),
    ({"type": "apply_patch_call", "operation": {"a": 1}}, "client", "apply_patch_call"),
    ({"type": "computer_call", "action": {"a": 1}}, "client", "computer_call"),
    ({"type": "computer_call", "action": None, "actions": {"a": 1}}, "client", "computer_call"),
    ({"type": "custom_tool_call", "name": "f", "input": '{"a":1}'}, "client", "f"),
    (
        {"type": "tool_search_call", "execution": "client", "arguments": {"a": 1}},
        "client",
        "tool_search_call",
    ),
    (
        {"type": "tool_search_call", "execution": "server", "arguments": {"a": 1}},
        "server",
        "tool_search_call",
    ),
    ({"type": "program", "a": 1, "fingerprint": "x"}, "server", "program"),
    ({"type": "video_read_call", "a": 1}, "client", "video_read_call"),
    ({"type": "web_search_call", "action": {"a": 1}}, "server", "web_search_call"),
    ({"type": "file_search_call", "a": 1, "results": ["x"]}, "server", "file_search_call"),
    ({"type": "mcp_call", "name": "f", "arguments": '{"a":1}'}, "server", "f"),
    ({"type": "custom_tool_call", "call_id": "xs_1", "name": "x_s", "input": '{"a":1}'}, "server", "x_s"),
    (
        {"type": "shell_call", "action": {"a": 1}, "environment": {"type": "container_reference"}},
        "server",
        "shell_call",
    ),
    ({"type": "mcp_list_tools"}, None, ""),
    ({"type": "mcp_approval_request", "name": "f", "arguments": "{}"}, None, ""),
    ({"type": "shell_call_output"}, None, ""),
]


@pytest.mark.parametrize(("item", "runner", "name"), ITEMS)
def test_responses_item_types(item, runner, name):
    streamed = [s.CREATED, s.item_event("added", 0, item), s.item_event("done", 0, item)]
    repeated = {"type": "response.completed", "response": s.response(item)}
    for body in (spell(s.response(item)), sse([*streamed, s.COMPLETED]), sse([*streamed, repeated])):
        reading = read(s.RESPONSES, [body])
        assert reading.tool_calls == (call(name, {"a": 1}),) * (runner == "client")
        assert reading.server_tool_calls == (call(name, {"a": 1}),) * (runner == "server")


def test_responses_items_that_share_an_index_or_change_their_id():
    shared = [
        s.item_event("done", 0, s.item(1, s.HEAD + s.TAIL)),
        s.item_event("done", 0, s.item(2, s.WHOLE)),
    ]
    renamed = [
        s.item_event("added", 0, s.item(1, "")),
        s.item_event("done", 0, s.item(1, s.WHOLE) | {"id": "z"}),
    ]
    assert read(s.RESPONSES, [sse(shared)]).tool_calls == s.CALLS
    assert read(s.RESPONSES, [sse(renamed)]).tool_calls == s.CALLS[1:]


def test_a_fetched_background_response_is_read():
    body = spell(s.response(s.item(2, s.WHOLE)))
    assert read("/v1/responses/resp_1", [body], method="GET").tool_calls == s.CALLS[1:]


def test_anthropic_server_tools_withdrawn_blocks_and_fallback():
    fallback = {"type": "fallback", "to": {"model": "other"}}
    events = [
        {"type": "message_start", "message": s.message({"type": "tool_use", "name": "f", "input": {"a": 1}})},
        *s.block(1, "server_tool_use", "f", ['{"b":2}']),
        *s.block(2, "mcp_tool_use", "g"),
        *s.block(3, fragments=['{"cut'], incomplete=True),
        {"type": "content_block_start", "index": 3, "content_block": fallback},
        *s.MESSAGE_END,
    ]
    reading = read(s.MESSAGES, [sse(events)])
    assert (reading.model, reading.tool_calls) == ("other", (A,))
    assert reading.server_tool_calls == (B, call("g", {}))


def test_gemini_server_tools():
    body = s.parts(
        {"executableCode": {"id": "1", "code": "1"}},
        {"codeExecutionResult": {"output": "1"}},
        {"toolCall": {"toolType": "URL_CONTEXT", "args": {"a": 1}}},
        {"functionCall": {"name": "f"}},
    )
    reading = read(s.GEMINI, [spell(body)])
    assert reading.tool_calls == (call("f", {}),)
    assert reading.server_tool_calls == (call("code_execution", {"code": "1"}), call("URL_CONTEXT", {"a": 1}))


def test_gemini_index_far_past_the_end_is_the_next_item():
    events = [s.EVENTS["gemini-partial"][1], s.partial({"jsonPath": "$.a[999999999]", "nullValue": None})]
    assert read(s.GEMINI, [sse(events)]).tool_calls == (call("weather", {"a": [None]}),)


def test_bedrock_server_tool_and_model_from_the_path():
    start = {"contentBlockIndex": 0, "start": {"toolUse": {"name": "f", "type": "server_tool_use"}}}
    reading = read("/model/arn%3Aaws%2Fp/converse-stream", [aws([{"contentBlockStart": start}])])
    assert (reading.model, reading.tool_calls) == ("arn:aws/p", ())
    assert reading.server_tool_calls == (call("f", {}),)


@pytest.mark.parametrize(
    ("path", "body", "tokens"),
    [
        ("/v1/embeddings", {"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 5}}, 5),
        ("/v1/embeddings", {"data": [{"embedding": [0.5] * 500_000}], "usage": {"prompt_tokens": 5}}, 0),
        ("/v1/messages/count_tokens", {"input_tokens": 5}, 0),
    ],
    ids=["embedding", "large embedding", "count"],
)
def test_model_requests_without_calls_are_not_writes(path, body, tokens):
    reading = read(path, [spell(body)])
    assert (reading.kind, reading.tokens, reading.truncated) == ("model", tokens, False)
    assert read("/vectors", [spell(body)]).kind == "http"


ERRORS = {
    "chat": (s.CHAT, [s.chunk(content="a"), {"error": {"message": "overloaded"}}]),
    "chat, at once": (s.CHAT, [{"error": {"message": "overloaded"}}]),
    "chat, as the reason to finish": (s.CHAT, [s.chunk(content="a"), s.chunk("error")]),
    "responses": (s.RESPONSES, [s.CREATED, {"type": "error", "code": "server_error", "message": "a"}]),
    "responses, failed": (s.RESPONSES, [s.CREATED, {"type": "response.failed", "response": s.response()}]),
    "anthropic": (s.MESSAGES, [s.MESSAGE_START, {"type": "error", "error": {"type": "overloaded_error"}}]),
    "gemini": (s.GEMINI, [s.parts({"text": "a"}), {"error": {"code": 503}}]),
    "interactions": (
        s.INTERACTIONS,
        [s.EVENTS["interactions"][0], {"event_type": "error", "error": {"code": "a"}}],
    ),
}


@pytest.mark.parametrize(("path", "events"), ERRORS.values(), ids=ERRORS)
def test_an_error_in_a_stream_truncates_it_though_done_follows(path, events):
    reading = read(path, [sse([*events, "[DONE]"])])
    assert (reading.kind, reading.truncated) == ("model", True)


def test_interactions_server_tools_and_steps_repeated_at_the_end():
    search = {"type": "google_search_call", "id": "a", "arguments": {"a": 1}}
    remote = {"type": "mcp_server_tool_call", "id": "b", "name": "f", "arguments": {"b": 2}}
    streamed = [
        *s.step(0, {"type": "thought"}),
        *s.step(1, search | {"arguments": {}}, search),
        *s.step(2, remote),
    ]
    for last in (s.interaction(), s.interaction(remote), s.interaction(search, remote)):
        body = sse([*streamed, {"event_type": "interaction.completed", "interaction": last}])
        reading = read(s.INTERACTIONS, [body])
        assert (reading.tool_calls, reading.server_tool_calls) == ((), (call("google_search", {"a": 1}), B))


@pytest.mark.parametrize("status", [201, 422])
def test_a_help_desks_interaction_is_no_model_call(status):
    logged = {"object": "interaction", "agent": "ana", "status": "completed", "steps": [{"type": "call"}]}
    assert read("/v1/interactions", [spell(logged)], status=status).kind == "http"
