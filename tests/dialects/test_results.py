import gzip
import json

import pytest

from shepdog_sidecar.dialects import SocketTap, Tap, ToolResult
from shepdog_sidecar.dialects.limits import MAX_CALLS
from tests.dialects import samples as s
from tests.dialects.wire import cut_every, frames, read, spell, sse

VALUE = {"refund": "MARKER", "amount": 450}
TEXT = json.dumps(VALUE)
BLOCKS = [{"type": "text", "text": TEXT}]
USE = {"type": "tool_use", "id": "a", "name": "refund", "input": {}}
FUNCTION = {"id": "a", "function": {"name": "refund"}}
ITEMS = [
    {"type": "function_call", "call_id": "a", "name": "refund"},
    {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": TEXT}]},
]


def turn(role, *content, key="content"):
    return {"role": role, key: list(content)}


def gemini(value):
    answer = {"functionResponse": {"id": "made-up", "name": "refund", "response": {"output": value}}}
    return [
        turn("model", {"functionCall": {"name": "refund"}}, key="parts"),
        turn("user", answer, key="parts"),
    ]


def ollama(text):
    return [{"role": "assistant", "content": ""}, {"role": "tool", "tool_name": "refund", "content": text}]


def chat(content):
    result = {"role": "tool", "tool_call_id": "a", "content": content}
    return {"messages": [turn("assistant", FUNCTION, key="tool_calls"), result, turn("assistant")]}


def results(path, request, *, status=500, encoding="", **options):
    tap = Tap("POST", path, "application/json", encoding, **{"reads_results": True, **options})
    for piece in cut_every(gzip.compress(spell(request)) if encoding else spell(request), 1000):
        tap.request_data(piece)
    if status:
        tap.response_start(status, "", "")
        tap.response_data(spell(s.completion()))
    reading = tap.close(True)
    assert "MARKER" not in json.dumps(reading.fields()) + repr(reading)
    return reading.results


REQUESTS = {
    "chat": (s.CHAT, chat(TEXT), "a"),
    "responses": (s.RESPONSES, {"instructions": "x" * 40_000, "input": ITEMS}, "a"),
    "anthropic": (
        s.MESSAGES,
        {
            "messages": [
                turn("assistant", USE),
                turn("user", {"type": "tool_result", "tool_use_id": "a", "content": BLOCKS}),
            ]
        },
        "a",
    ),
    "bedrock": (
        "/model/m/converse",
        {
            "messages": [
                turn("assistant", {"toolUse": {"toolUseId": "a", "name": "refund"}}),
                turn("user", {"toolResult": {"toolUseId": "a", "content": [{"json": VALUE}]}}),
            ]
        },
        "a",
    ),
    "interactions": (
        s.INTERACTIONS,
        {"input": [{"type": "function_result", "call_id": "a", "name": "refund", "result": BLOCKS}]},
        "a",
    ),
    "gemini": (s.GEMINI, {"contents": [*gemini("earlier"), *gemini(VALUE)]}, ""),
    "ollama": ("/api/chat", {"messages": [*ollama("earlier"), *ollama(TEXT)]}, ""),
}


@pytest.mark.parametrize(("path", "body", "call_id"), REQUESTS.values(), ids=REQUESTS)
@pytest.mark.parametrize("options", [{"status": 200}, {"status": None}, {"encoding": "gzip"}], ids=str)
def test_every_dialect_gives_its_results_however_the_call_ends(path, body, call_id, options):
    assert results(path, body, **options) == (ToolResult(call_id, "refund", VALUE, False, False),)
    assert results(path, body, reads_results=False) == ()


def test_a_socket_gives_them_too():
    tap = SocketTap(s.RESPONSES, "", reads_results=True)
    tap.client_data(frames([{"type": "response.create", "input": ITEMS[1:]}], client=True))
    assert tap.close()[0].reading.results == (ToolResult("a", "", VALUE, False, False),)


def test_past_the_cap_there_are_none():
    assert results(s.RESPONSES, {"input": ITEMS[1:] * (MAX_CALLS + 1)}) == ()


CODEX = (
    "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {}\nOriginal token count: 3\nOutput:\n{}"
)
FAILED = [
    "Exit code 7",
    CODEX.format(1, "no"),
    json.dumps({"output": "no", "metadata": {"exit_code": 2}}),
    [{"stdout": "", "stderr": "no", "outcome": {"type": "exit", "exit_code": 1}}],
    "An error occurred while running the tool. Please try again. Error: no",
    "Error: ValueError('no')\n Please fix your mistakes.",
    "The order is closed.\n\nFix the errors and try again.",
    "Error executing tool refund: no",
    "requests.exceptions.ConnectionError: no",
    json.dumps({"content": BLOCKS, "isError": True}),
]
TROUBLED = [
    "The refund was declined.",
    "It could not be made.",
    "HTTP 503",
    '{"statusCode": 402}',
    '{"data": {"sent": false}}',
    "{'ok': False}",
    '{"status": "queued"}',
    '{"dryRun": true}',
    '{"errors": [{"path": 1}]}',
    "line 1\nError: in a log that was read\nline 3",
]
WELL = [
    "Refunded 450 to the card.",
    CODEX.format(0, TEXT),
    '{"amount": 500, "error": null, "errors": [], "err": {"error": ""}, "dry_run": false}',
    '{"failed": 0, "archived": false}',
    "12 passed, 0 failed, with no errors",
    json.dumps({"content": BLOCKS, "isError": False}),
    "Exit code: 0",
    None,
]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        *((each, (True, True)) for each in FAILED),
        *((each, (False, True)) for each in TROUBLED),
        *((each, (False, False)) for each in WELL),
    ],
)
def test_what_a_report_says_of_how_it_went(content, expected):
    (result,) = results(s.CHAT, chat(content))
    assert (result.failed, result.troubled) == expected


def test_a_shells_output_is_taken_from_under_its_header():
    assert results(s.CHAT, chat(CODEX.format(0, TEXT)))[0].value == VALUE


CALLS = {
    "chat": spell(s.completion(tool_calls=[FUNCTION])),
    "chat stream": sse([s.piece(0, "a", "refund", "{}")]),
    "responses": spell(s.response(ITEMS[0])),
    "responses stream": sse([s.CREATED, s.item_event("done", 0, ITEMS[0])]),
    "anthropic": spell(s.message(USE)),
    "gemini": spell(s.parts({"functionCall": {"id": "a", "name": "refund"}})),
    "interactions": spell(s.interaction({"type": "function_call", "id": "a", "name": "refund"})),
    "ollama": spell(s.ollama(True, tool_calls=[FUNCTION])),
    "bedrock": spell(
        {
            "output": {"message": turn("assistant", {"toolUse": {"toolUseId": "a", "name": "refund"}})},
            "stopReason": "a",
        }
    ),
}


@pytest.mark.parametrize("body", CALLS.values(), ids=CALLS)
def test_a_call_has_the_id_that_its_result_will_give(body):
    (call,) = read("/gateway", [body]).tool_calls
    assert (call.id, call.arguments) == ("a", {})
