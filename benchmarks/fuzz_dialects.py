"""Fuzz the model, MCP and WebSocket parsers for a bounded time. Not part of CI.

    pip install atheris brotli backports.zstd wsproto pydantic
    PYTHONPATH=. python benchmarks/fuzz_dialects.py -max_total_time=120

A find is an exception, or a reading that depends on how the bytes were split. Make each one a test.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["shepdog_sidecar"]):
    import shepdog_sidecar.actions.observer  # noqa: F401
    from shepdog_sidecar.dialects import SocketTap, decode

from tests.actions.observing import observe
from tests.dialects.samples import EVENTS, SAMPLES, rpc
from tests.dialects.wire import cut_every, frames, read, sse

PATHS = [*sorted({sample.path for sample in SAMPLES}), "/gateway"]
ENCODINGS = ["gzip", "deflate", "br", "zstd", "br, gzip"]
ODD_VALUES = [None, True, 0, -1, 1.5, 1e999, "", "x", "{", "\ud800", [], [[]], [{}], {}, {"a": {}}]
CALL = json.dumps(rpc("tools/call", name="a")).encode()


def as_response(body, choice, size):
    path = PATHS[choice % len(PATHS)]
    whole = read(path, [body])
    assert whole == read(path, cut_every(body, size))
    json.dumps(whole.fields(), allow_nan=False)
    read(path, [body], complete=False)


def as_mcp(body, choice, size):
    assert observe(CALL, body).fields() == observe(CALL, tuple(cut_every(body, size))).fields()
    observe(body, body).fields()


def as_encoded(body, choice, size):
    encoding = ENCODINGS[choice % len(ENCODINGS)]
    read(PATHS[0], cut_every(body, size), encoding=encoding)
    decode(body, encoding, 1 << 20)


def as_frames(body, choice, size):
    tap = SocketTap("/v1/responses", "permessage-deflate" * (choice % 2))
    for piece in cut_every(body, size):
        tap.server_data(piece)
        if choice & 2:
            tap.client_data(piece)
    tap.close()


def as_structure(body, choice, size):
    """Changing bytes seldom leaves JSON valid, so here the input only chooses which values to spoil."""
    chance = random.Random(body)
    events = list(EVENTS.values())[choice % len(EVENTS)]

    def spoil(value):
        if chance.random() < 0.04:
            return chance.choice(ODD_VALUES)
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items() if chance.random() > 0.03}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    spoiled = [spoil(event) for event in events + chance.choices(events, k=4) if chance.random() > 0.2]
    as_response(sse(spoiled), choice, 1 << 20)
    as_frames(frames(spoiled), 0, 1 << 20)


TARGETS = [as_response, as_mcp, as_encoded, as_frames, as_structure]


def one_input(data):
    if len(data) >= 3:
        TARGETS[data[0] % len(TARGETS)](data[3:], data[1], data[2] + 1)


def seeds():
    for sample in SAMPLES:
        yield bytes([0, PATHS.index(sample.path), 60]) + sample.body
    yield bytes([1, 0, 9]) + CALL
    yield bytes([1, 0, 9]) + sse([{"jsonrpc": "2.0", "id": 1, "result": {"isError": True}}])
    for deflate in (False, True):
        yield bytes([3, deflate, 60]) + frames(EVENTS["responses"], deflate=deflate)
    for number in range(len(EVENTS)):
        yield bytes([4, number, 0])


def main():
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], "-max_total_time=120", "-timeout=10", *sys.argv[1:], corpus], one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
