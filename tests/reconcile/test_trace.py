import json

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.reconcile.trace import read_trace
from tests.reconcile.files import export, on_wire, span, traced, write_trace

HASH = on_wire("f", a=[1, 2.5, True, None])["args_sha256"]
ENTRY = traced("f", a=[1, 2.5, True, None])
ARRAY = {"arrayValue": {"values": [{"intValue": "1"}, {"doubleValue": 2.5}, {"boolValue": True}, {}]}}
SPAN = span("f", {"kvlistValue": {"values": [{"key": "a", "value": ARRAY}]}}, "s1")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ENTRY),
        "\ufeff\r\n" + json.dumps(ENTRY) + "\r\n\r\n",
        json.dumps([ENTRY], indent=2),
        json.dumps({"name": "f", "arguments": json.dumps(ENTRY["arguments"])}),
        json.dumps({"name": "f", "args_sha256": HASH.upper(), "arguments": None}),
        json.dumps(ENTRY | {"args_sha256": "0" * 64}),
        json.dumps(export(span(None, operation="chat"), SPAN), indent=2),
        json.dumps(export(SPAN)) + "\n" + json.dumps(export(SPAN)),
    ],
)
def test_spellings_of_one_call(tmp_path, text):
    (tmp_path / "trace").write_bytes(text.encode())
    assert [(call.name, call.args_sha256) for call in read_trace(tmp_path / "trace")] == [("f", HASH)]


def test_a_span_may_give_the_tool_in_its_title(tmp_path):
    (call,) = read_trace(write_trace(tmp_path, export({"name": "execute_tool f"})))
    assert (call.name, call.args_sha256) == ("f", None)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ('{"name": "f", ', "not JSON"),
        ("3", "must be a JSON object"),
        ('{"tool": "f"}', 'needs a "name"'),
        ('{"name": "f", "args": {}}', 'needs "arguments"'),
        ('{"name": "f", "args_sha256": "abc"}', "64 hex digits"),
        ('{"name": "f", "name": "g", "arguments": {}}', "is repeated"),
        ('{"resourceSpans": [3]}', "not a list of objects"),
        (json.dumps(export(span(None))), "has no gen_ai.tool.name"),
        (json.dumps(export(span("f", {"intValue": "x"}))), "number is malformed"),
        (json.dumps(export(span("f", "bare"))), "not of the form"),
        pytest.param("[" * 100_000, "too deep", id="deep"),
    ],
)
def test_a_bad_trace_names_the_file_and_line(tmp_path, bad, problem):
    path = tmp_path / "trace.jsonl"
    path.write_text(f"{json.dumps(ENTRY)}\n\n{bad}\n")
    with pytest.raises(UsageError, match=f"trace.jsonl, line 3: .*{problem}"):
        read_trace(path)


def test_a_missing_trace(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        read_trace(tmp_path / "absent")
