import json

from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.dialects import SocketTap, decode
from tests.dialects.samples import EVENTS, SAMPLES
from tests.dialects.test_results import REQUESTS, results
from tests.dialects.wire import COMPRESSORS, frames, read, sse

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
samples = st.sampled_from(SAMPLES)
cuts = st.lists(st.integers(0, 2500), max_size=12).map(sorted)
odd_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def split(body, places):
    return [body[start:end] for start, end in zip([0, *places], [*places, len(body)], strict=True)]


def spoiled(value, chance, other):
    if chance.random() < 0.05:
        return other
    if isinstance(value, dict):
        return {key: spoiled(item, chance, other) for key, item in value.items()}
    return [spoiled(item, chance, other) for item in value] if isinstance(value, list) else value


@seeded
@given(samples, cuts, st.sampled_from(["", *COMPRESSORS]))
def test_any_split_gives_the_same_reading(sample, places, encoding):
    body = COMPRESSORS.get(encoding, bytes)(sample.body)
    assert read(sample.path, split(body, places), encoding=encoding) == read(sample.path, [sample.body])


@seeded
@given(samples, st.integers(0, 2000), st.integers(0, 2000), st.binary(max_size=6), cuts, st.booleans())
def test_a_damaged_body_reads_the_same_at_any_split(sample, start, lost, noise, places, complete):
    body = sample.body[:start] + noise + sample.body[start + lost :]
    whole = read(sample.path, [body], complete=complete)
    assert read(sample.path, split(body, places), complete=complete) == whole


@seeded
@given(samples, st.integers(0, 2500))
def test_a_cut_transfer_that_lost_a_call_says_so_and_shows_no_marker(sample, end):
    reading = read(sample.path, [sample.body[:end]], complete=False)
    assert reading.truncated or reading == read(sample.path, [sample.body])
    assert "MARKER" not in json.dumps(reading.fields())


@seeded
@given(samples, st.binary(), st.sampled_from(["", *COMPRESSORS]))
def test_no_bytes_raise(sample, noise, encoding):
    assert read(sample.path, [noise], request=noise, encoding=encoding).tool_calls == ()
    assert len(decode(noise, encoding, 100) or b"") <= 100
    socket = SocketTap("/v1/responses", "permessage-deflate")
    socket.client_data(noise)
    assert socket.server_data(noise) + socket.close() == []


@seeded
@given(st.sampled_from(list(EVENTS.values())), st.randoms(use_true_random=True), odd_values)
def test_no_value_in_any_place_raises_or_leaks(events, chance, other):
    events = [spoiled(event, chance, other) for event in events]
    socket = SocketTap("/v1/responses", "")
    readings = [each.reading for each in socket.server_data(frames(events)) + socket.close()]
    readings += [read("/gateway", [sse(events)])]
    assert "MARKER" not in json.dumps([reading.fields() for reading in readings], allow_nan=False)


@seeded
@given(st.sampled_from(list(REQUESTS.values())), st.randoms(use_true_random=True), odd_values)
def test_no_value_in_a_request_raises(request, chance, other):
    path, body, _ = request
    assert len(results(path, spoiled(body, chance, other))) <= 2
