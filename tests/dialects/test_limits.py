import itertools
import json
import tracemalloc
import zlib

import pytest

from shepdog_sidecar.dialects import Tap, decode
from shepdog_sidecar.dialects.limits import MAX_BYTES, MAX_CALLS, MAX_TOOL_NAME
from shepdog_sidecar.record.chain import MAX_LINE_BYTES, canonical
from tests.dialects import samples as s
from tests.dialects.wire import COMPRESSORS, call, cut_every, read, spell, sse

MIB = 1024 * 1024


def gigabyte(start, unit):
    return itertools.chain([start], itertools.repeat(unit * (MIB // len(unit)), 1024))


@pytest.mark.parametrize("path", ["/export", s.MESSAGES])
@pytest.mark.parametrize(
    ("start", "unit"),
    [
        (b'{"rows": [', b'{"id": 1, "method": "tools/call"},'),
        (b'{"jsonrpc": "2.0", "method": "store", "params": "', b"x"),
        (b"[", b'{"id": 1},'),
        (b"", b'data: {"tick": 1}\n\n'),
        (b"data: ", b"x"),
        (b"", b"\0"),
        (b"\x89PNG", b"x"),
    ],
)
def test_a_gigabyte_of_ordinary_traffic_is_not_kept(path, start, unit):
    tap = Tap("POST", path, "application/json", "")
    tracemalloc.start()
    try:
        for chunk in gigabyte(start, unit):
            tap.request_data(chunk)
        tap.response_start(200, "application/json", "")
        for chunk in gigabyte(start, unit):
            tap.response_data(chunk)
        reading = tap.close(True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (reading.kind, reading.fields(), reading.gap) == ("http", {}, None)
    assert peak < 24 * MIB


@pytest.mark.slow
def test_a_call_just_under_the_cap_is_recorded():
    arguments = {"csv": "1,2,3,4\n" * 5_000_000 + "x" * 14_000_000}
    body = spell(s.completion(tool_calls=[{"function": {"name": "f", "arguments": json.dumps(arguments)}}]))
    assert 64_000_000 < len(body) < MAX_BYTES
    reading = read(s.CHAT, cut_every(body, MIB))
    assert (reading.tool_calls, reading.gap) == ((call("f", arguments),), None)


def test_a_stream_longer_than_the_cap_is_read_to_its_end():
    text = itertools.repeat(sse([s.chunk(content="x" * MIB)]), 70)
    reading = read(s.CHAT, itertools.chain(text, [sse(s.EVENTS["chat"])]))
    assert (reading.tool_calls, reading.gap) == (s.CALLS, None)


@pytest.mark.parametrize("start", [b"data: ", b'{"choices": [{"delta": {"content": "'])
def test_an_endless_event_is_a_gap(start):
    reading = read(s.CHAT, gigabyte(start, b"x"))
    assert (reading.kind, reading.gap, reading.truncated) == ("model", "decoded_cap", True)


def test_endless_arguments_are_a_gap_and_earlier_calls_are_kept():
    more = itertools.repeat(sse([s.piece(2, "c", "big", "x" * MIB)]), 1024)
    reading = read(s.CHAT, itertools.chain([sse(s.EVENTS["chat"][:4])], more))
    assert (reading.tool_calls[:2], reading.gap) == (s.CALLS, "decoded_cap")


@pytest.mark.parametrize("encoding", COMPRESSORS)
@pytest.mark.slow
def test_bombs(encoding):
    bomb = COMPRESSORS[encoding](b" " * (80 * MIB))
    assert read(s.CHAT, [bomb], encoding=encoding).gap == "decoded_cap"
    assert read("/export", [bomb], encoding=encoding, request=b"{}").gap is None
    assert decode(bomb, encoding, MIB) is None


def test_a_bomb_whose_inner_layer_makes_nothing():
    bomb = zlib.compress(COMPRESSORS["gzip"](b"") * 500_000)
    assert read(s.CHAT, [bomb], encoding="gzip, deflate").gap == "decoded_cap"


@pytest.mark.parametrize("unit", [b"data:{}\n\n", b"data:x\n\n", b"\n"])
def test_a_flood_of_tiny_events_is_a_gap(unit):
    assert read(s.CHAT, gigabyte(sse([s.chunk()]), unit)).gap == "event_cap"


def test_deep_nesting():
    deep = "[" * 100_000 + "]" * 100_000
    assert read(s.CHAT, [b'{"choices": %s}' % deep.encode()]).gap == "value_cap"
    assert read(s.CHAT, [b"data: %s\n\n" % deep.encode()]).unparsed
    assert read(s.CHAT, [sse([s.piece(0, "a", "f", deep)])]).tool_calls == (call("f", deep.encode()),)


def test_too_many_values_are_not_parsed():
    assert read(s.CHAT, [b'data: {"choices": [%s[]]}\n\n' % (b"[]," * 3_000_000)]).gap == "value_cap"


def test_too_many_calls_are_a_gap_on_a_line_that_fits():
    name = "🐑" * MAX_TOOL_NAME
    reading = read(s.CHAT, (sse([s.piece(number, "a", name, "{}")]) for number in range(MAX_CALLS + 1)))
    assert (len(reading.tool_calls), reading.gap) == (MAX_CALLS, "call_cap")
    assert len(canonical(reading.fields())) < MAX_LINE_BYTES - 100_000
