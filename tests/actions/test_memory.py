"""However long a body is, the sidecar holds only so much of it."""

import tracemalloc

import pytest

from tests.scenario.runs import Run, request_to
from tests.services import wires

MEGABYTE = 1 << 20
TEXT = b"x" * (MEGABYTE // 4)
MCP = {"accept": wires.EVENTS, "mcp-session-id": "1"}


@pytest.mark.parametrize("host", ["watched.example", "other.example"])
@pytest.mark.parametrize(
    ("method", "headers", "asks", "gives", "piece"),
    [
        ("POST", {}, b"{}", wires.JSON, b'["%s", ' % TEXT),
        ("GET", {}, b"", wires.JSON, b'["%s", ' % TEXT),
        ("POST", {}, wires.CALL, wires.EVENTS, wires.event(b'{"method": "log", "params": "%s"}' % TEXT)),
        ("GET", MCP, b"", wires.EVENTS, wires.event(b'{"method": "log", "params": "%s"}' % TEXT)),
        ("POST", {"content-type": "application/grpc"}, b"", "application/grpc", TEXT),
    ],
    ids=["write", "read", "mcp call", "mcp stream", "grpc"],
)
def test_a_100_mb_answer_passes_whole_in_little_memory(tmp_path, host, method, headers, asks, gives, piece):
    run = Run(tmp_path, "empty_success_trap", on=["watched.example"])
    ends = run.begin(request_to(method, f"https://{host}/x", body=asks, headers=headers))
    sizes = []
    ends.respond, ends.deliver = lambda *_: None, lambda data: sizes.append(len(data))
    observer, flow = ends.witness.observer, ends.witness.flow
    tracemalloc.start()
    try:
        observer.response_start(200, {"content-type": gives})
        flow.service_head(200, {"content-type": gives})
        for _ in range(400):
            observer.response_data(piece)
            flow.service_data(piece)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        run.chain.close()
    assert sum(sizes) == 400 * len(piece)
    assert peak < 32 * MEGABYTE
