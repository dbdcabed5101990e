"""Servers and callers that misbehave: each ends in bounded time and memory, with a line that says why."""

import contextlib
import gzip
import resource
import socket
import threading
import time

import httpx
import pytest

from tests.dialects.samples import CHAT, HEAD, piece
from tests.dialects.wire import ASK, call, on_chain, sse
from tests.support import eventually
from tests.support.certificates import make_certificates
from tests.support.origins import END, STREAM, Origin, answering, chunk, head, reply, server_context
from tests.support.serve import SECONDS, picked, read_all, read_until

MEGABYTE = bytes(1 << 20)
GET = b"GET / HTTP/1.1\r\nHost: api.example\r\n\r\n"
both_versions = pytest.mark.parametrize("http2", [False, True])


def drain(client, url):
    with client.stream("POST", url, content=ASK) as response:
        return sum(map(len, response.iter_raw()))


@both_versions
@pytest.mark.parametrize(
    ("sent", "status", "error"),
    [
        (b"", None, "upstream_closed"),
        (b"SSH-2.0\r\n\r\n", None, "upstream_malformed"),
        (head(content_length="many"), None, "upstream_malformed"),
        (b"HTTP/1.1 200 OK\r\nx: " + b"a" * 2_000_000, None, "upstream_malformed"),
        (head(101, upgrade="unasked"), None, "upstream_malformed"),
        (head(content_length=10) + b"short", 200, "upstream_closed"),
        (STREAM + chunk(b"some"), 200, "upstream_closed"),
        (STREAM + b"xyz\r\nsome\r\n", 200, "upstream_malformed"),
    ],
    ids=["nothing", "not-http", "bad-length", "endless-head", "unasked-101", "short", "cut", "bad-chunk"],
)
@pytest.mark.slow
def test_bad_framing_fails_for_the_client_as_it_would_with_no_proxy(
    caller, origin, http2, sent, status, error
):
    server = origin(lambda peer: (peer.request(), peer.send(sent)))
    with caller.client(http2=http2) as client, pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
        client.get(server.url())
    assert picked(caller.line(), "status", "error") == (status, error)


@both_versions
@pytest.mark.parametrize("framed", [False, True])
def test_a_reset_in_mid_argument_is_truncated_and_never_looks_whole(caller, origin, http2, framed):
    event, received = sse([piece(0, "a", "weather", HEAD)]), threading.Event()

    def script(peer):
        peer.request()
        peer.send(STREAM + chunk(event) if framed else head() + event)
        received.wait(SECONDS)
        peer.reset()

    url = origin(script).url(CHAT)
    with caller.client(http2=http2) as client, client.stream("POST", url, content=ASK) as response:
        pieces = response.iter_raw()
        assert next(pieces) == event
        received.set()
        with pytest.raises(httpx.TransportError):
            next(pieces)
    half = [on_chain(call("weather", HEAD.encode()))]
    assert picked(caller.line(), "error", "truncated", "tool_calls") == ("upstream_reset", True, half)


@pytest.mark.parametrize("stalls_in", ["response", "handshake"])
def test_a_stalled_server_is_let_go_when_the_client_gives_up(caller, origin, stalls_in):
    freed = threading.Event()
    server = origin(lambda peer: (peer.wait_for_close(), freed.set()), tls=stalls_in == "response")
    with caller.tunnel(server.port, sni="api.example") as connection:
        connection.sendall(GET)
        eventually(lambda: server.received)
    sent = None if stalls_in == "response" else False
    assert picked(caller.line(), "status", "error", "sent") == (None, "client_closed", sent)
    assert freed.wait(SECONDS)


def test_a_certificate_from_an_unknown_ca_gives_a_502_with_the_remedy(caller, tmp_path):
    make_certificates(tmp_path, ["api.example"])
    with contextlib.closing(Origin(answering(reply()), server_context(tmp_path / "server.pem"))) as server:
        response = caller.request("GET", server.url())
    assert (response.status_code, server.received) == (502, 0)
    assert "--upstream-ca" in response.json()["error"]["message"]
    assert picked(caller.line(), "status", "error", "sent") == (None, "upstream_certificate", False)


def test_a_closed_port_gives_a_502_that_names_it(caller):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        authority = f"api.example:{unused.getsockname()[1]}"
        response = caller.request("GET", f"https://{authority}/")
    assert (response.status_code, authority in response.text) == (502, True)
    assert picked(caller.line(), "error", "sent") == ("upstream_unreachable", False)


def test_a_server_that_closes_idle_connections_is_dialled_again(caller, origin):
    closed = threading.Semaphore(0)

    def script(peer):
        peer.request()
        peer.send(reply())
        peer.socket.shutdown(socket.SHUT_WR)
        peer.wait_for_close()
        closed.release()

    server = origin(script, tls=False)
    with caller.client() as client:
        for _ in range(3):
            assert client.get(server.url()).text == "ok"
            assert closed.acquire(timeout=SECONDS)


@pytest.mark.linux("/proc")
@pytest.mark.slow
def test_what_is_too_large_or_deep_to_read_is_delivered_and_leaves_a_gap(own, origin):
    start = b'data: {"object": "chat.completion.chunk", "choices": [{"delta": {"content": "'
    bomb = gzip.compress(start) + gzip.compress(b"a" * (1 << 24)) * 256
    deep = b'{"object": "chat.completion", "choices": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"

    def endless(peer):
        peer.request()
        peer.send(STREAM + chunk(start))
        for _ in range(200):
            peer.send(chunk(b"a" * (1 << 20)))
        peer.send(END)

    with own.client() as client:
        assert drain(client, origin(reply(bomb, content_encoding="gzip")).url(CHAT)) == len(bomb)
        assert drain(client, origin(reply(deep)).url(CHAT)) == len(deep)
        assert drain(client, origin(endless).url(CHAT)) == len(start) + (200 << 20)
    assert [line["kind"] for line in own.lines()] == ["model", "gap"] * 3
    assert [line["reason"] for line in own.lines("gap")] == ["decoded_cap", "value_cap", "decoded_cap"]
    assert own.serve.peak_megabytes() < 300


def until_stalled(progress):
    """Wait until a count stops growing. Stopping early on a busy machine only weakens the test."""
    before = None
    while before != (before := progress()):
        time.sleep(0.3)


@pytest.mark.linux("/proc")
@pytest.mark.slow
def test_a_slow_side_holds_the_fast_one_back_and_memory_stays_low(own, origin):
    sent, go = [], threading.Event()

    def download(peer):
        peer.request()
        peer.send(head(content_length=200 << 20))
        for _ in range(200):
            sent.append(peer.send(MEGABYTE))

    def upload(peer):
        peer.request(body=False)
        go.wait(SECONDS)
        while sink.received < 200 << 20 and peer.recv():
            pass
        peer.send(reply())
        peer.wait_for_close()

    def body():
        for _ in range(200):
            yield MEGABYTE
            sent.append(None)

    for http2 in (False, True):
        with own.client(http2=http2) as client, client.stream("GET", origin(download).url()) as response:
            until_stalled(lambda: len(sent))
            assert sum(map(len, response.iter_raw())) == 200 << 20
    sink = origin(upload)
    threading.Thread(target=lambda: (until_stalled(lambda: len(sent)), go.set())).start()
    assert own.request("PUT", sink.url(), content=body()).text == "ok"
    assert own.serve.peak_megabytes() < 150


@pytest.mark.linux("/proc")
def test_huge_heads_are_cut_short_in_the_record_and_not_kept_in_memory(own, origin):
    server = origin(tls=False)
    with own.tunnel(server.port, early=b"GET /" + b"p" * 60_000) as connection:
        connection.sendall(b" HTTP/1.1\r\nHost: other.example\r\n\r\n")
        read_until(connection, b"}}")
        for number in range(600):
            connection.sendall(b"GET / HTTP/1.1\r\nHost: %d%s\r\n\r\n" % (number, b"A" * 200_000))
            assert connection.recv(4096).startswith(b"HTTP/1.1 403")
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"GET / HTTP/1.1\r\nx: " + MEGABYTE * 2)
            assert read_all(connection) == b""
    assert len(own.lines()[0]["path"]) == 2049
    assert own.serve.peak_megabytes() < 150


@pytest.mark.linux("prlimit")
def test_a_flood_of_connections_past_the_file_limit_waits_its_turn(own, origin):
    resource.prlimit(own.serve.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    flood = [own.connect() for _ in range(800)]
    for connection in flood:
        connection.sendall(b"GET http://unlisted.example/ HTTP/1.1\r\n%s\r\n\r\n" % own.credentials)
    for connection in flood:
        with connection:
            assert connection.recv(4096).startswith(b"HTTP/1.1 403")
    assert own.request("GET", origin().url()).text == "ok"
    assert [line["kind"] for line in own.lines()] == ["denied"] * 800 + ["http"]
