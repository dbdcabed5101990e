from hashlib import sha256

import pytest

from shepdog_sidecar.dialects import SocketTap
from tests.dialects import samples as s
from tests.dialects.wire import cut_every, frames, sender, spell

CREATE = {"type": "response.create", "input": "MARKER"}
TURN = s.EVENTS["responses"]


def opened(*requests, deflate=False, path=s.RESPONSES):
    tap = SocketTap(path, "permessage-deflate; client_max_window_bits" if deflate else "")
    for piece in cut_every(frames(requests, client=True, deflate=deflate), 5):
        tap.client_data(piece)
    return tap


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("size", [1, 61, 1 << 20])
def test_a_reading_for_each_response(deflate, size):
    requests = [CREATE, CREATE | {"input": "again"}]
    tap = opened(*requests, deflate=deflate)
    pieces = cut_every(frames(TURN * 2, deflate=deflate), size)
    found = [each for piece in pieces for each in tap.server_data(piece)]
    for each, request in zip(found, map(spell, requests), strict=True):
        assert (each.reading.tool_calls, each.reading.tokens, each.reading.truncated) == (s.CALLS, 18, False)
        assert (each.request_sha256, each.request_bytes) == (sha256(request).hexdigest(), len(request))
        assert each.response_bytes == sum(len(spell(event)) for event in TURN)
    assert tap.close() == []


def test_a_ping_between_compressed_fragments():
    server, tap = sender(deflate=True), opened(CREATE, deflate=True)
    raw = b""
    for event in TURN:
        text = spell(event).decode()
        raw += server.send_data(text[:9], fin=False) + server.ping(b"hi") + server.send_data(text[9:])
    (found,) = tap.server_data(raw)
    assert (found.reading.tool_calls, found.reading.unparsed) == (s.CALLS, False)


def test_lanes_are_kept_apart():
    a, b = {"stream_id": "a"}, {"stream_id": "b"}
    tap = opened(CREATE | a, CREATE | b)
    events = [*(event | a for event in TURN[:-1]), s.CREATED | b, s.COMPLETED | b, s.COMPLETED | a]
    second, first = tap.server_data(frames(events))
    assert (first.reading.tool_calls, second.reading.tool_calls) == (s.CALLS, ())
    assert first.request_sha256 == sha256(spell(CREATE | a)).hexdigest()


def test_a_refused_request_a_cut_response_and_one_never_begun():
    tap = opened(CREATE, CREATE, CREATE)
    (refused,) = tap.server_data(frames([{"type": "error", "error": {}}, *TURN[:-1]]))
    cut, unanswered = tap.close()
    assert [each.reading.truncated for each in (refused, cut, unanswered)] == [False, True, True]
    assert cut.reading.tool_calls == s.CALLS


def test_sockets_that_are_not_a_models_give_nothing():
    elsewhere, ordinary = opened(CREATE, path="/chat"), opened({"vote": 1}, path="/responses")
    assert elsewhere.server_data(frames(TURN)) + elsewhere.close() == []
    assert ordinary.server_data(frames([{"type": "error"}]) + b"\xff\xff") + ordinary.close() == []


def test_bad_framing_is_a_gap():
    tap = opened(CREATE)
    (lost,) = tap.server_data(frames(TURN[:-1]) + b"\xff\xff")
    assert (lost.reading.gap, lost.reading.tool_calls) == ("socket_unreadable", s.CALLS)
    assert tap.server_data(frames(TURN)) + tap.close() == []


def test_a_bomb_is_a_gap():
    bomb = sender(deflate=True).send_data(b" " * (80 << 20))
    (lost,) = opened(CREATE, deflate=True).server_data(bytes(bomb))
    assert lost.reading.gap == "decoded_cap"
