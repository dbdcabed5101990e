"""HTTP/2, gRPC, WebSocket and raw TCP work where they are allowed, and are recorded."""

import asyncio
import hashlib
import json
import random
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from h2.errors import ErrorCodes
from websockets.asyncio.client import connect
from websockets.sync.server import serve

from tests.dialects.samples import CALLS, CHAT, EVENTS, RESPONSES
from tests.dialects.wire import ASK, sse
from tests.support import eventually
from tests.support.origins import server_context
from tests.support.serve import SECONDS, picked, read_all, read_until

EXPECTED = [{"name": each.name, "args_sha256": each.args_sha256} for each in CALLS]


def h2_origin(origin, answer):
    return origin(lambda peer: peer.serve_h2(answer), alpn=["h2"])


def send_stream(connection, stream, _):
    connection.send_headers(stream, [(":status", "200")])
    connection.send_data(stream, sse(EVENTS["chat"]), end_stream=True)


def test_http2_is_spoken_on_both_sides_over_one_connection(caller, origin):
    server = h2_origin(origin, send_stream)
    with caller.client(http2=True) as client:
        responses = [client.post(server.url(CHAT), content=ASK) for _ in range(150)]
    assert {(each.http_version, each.content) for each in responses} == {("HTTP/2", sse(EVENTS["chat"]))}
    assert [line["tool_calls"] for line in caller.lines()] == [EXPECTED] * 150
    assert server.connections <= 2


def test_a_reset_stream_fails_alone(caller, origin):
    def answer(connection, stream, request):
        if request.target == "/bad":
            connection.reset_stream(stream, ErrorCodes.INTERNAL_ERROR)
        else:
            send_stream(connection, stream, request)

    server = h2_origin(origin, answer)
    with caller.client(http2=True) as client:
        with pytest.raises(httpx.RemoteProtocolError):
            client.get(server.url("/bad"))
        assert client.get(server.url()).status_code == 200
    assert [picked(line, "status", "error") for line in caller.lines()] == [
        (None, "upstream_reset"),
        (200, None),
    ]


def test_a_server_that_retires_each_connection_loses_no_request(caller, origin):
    def script(peer):
        def answer(connection, stream, request):
            # A GOAWAY ahead of the last response, as a balancer sends when it drains.
            peer.send(connection.data_to_send() + b"\0\0\x08\x07" + bytes(5) + stream.to_bytes(4) + bytes(4))
            send_stream(connection, stream, request)

        peer.serve_h2(answer)

    server = origin(script, alpn=["h2"])
    with caller.client(http2=True) as client:
        assert [client.get(server.url()).content for _ in range(3)] == [sse(EVENTS["chat"])] * 3
    assert [line.get("error") for line in caller.lines()] == [None] * 3


@pytest.fixture(params=["tls", "plain"])
def grpc_channel(request, caller, certificates):
    def echo(messages, context):
        context.set_trailing_metadata([("x-sum", "42")])
        yield from messages

    def refuse(_, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")

    methods = {
        "Echo": grpc.stream_stream_rpc_method_handler(echo),
        "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
    }
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("test.Api", methods)])
    options = [("grpc.http_proxy", caller.proxy)]
    if request.param == "tls":
        pair = [(certificates / name).read_bytes() for name in ("server.key", "server.crt")]
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        trust = grpc.ssl_channel_credentials(caller.serve.ca.read_bytes())
        channel = grpc.secure_channel(f"api.example:{port}", trust, options)
    else:
        channel = grpc.insecure_channel(f"api.example:{server.add_insecure_port('127.0.0.1:0')}", options)
    server.start()
    with channel:
        yield channel
    server.stop(None).wait()


def test_grpc_streams_both_ways_and_keeps_its_trailers(caller, grpc_channel):
    messages = [random.Random(size).randbytes(size) for size in (1, 3_000_000, 2, 3_000_000)]
    calls = [grpc_channel.stream_stream("/test.Api/Echo")(iter(messages), SECONDS) for _ in range(4)]
    # Last first: the streams that are not being read must not stall the one that is.
    for each in reversed(calls):
        assert list(each) == messages
        assert dict(each.trailing_metadata()) == {"x-sum": "42"}
    with pytest.raises(grpc.RpcError) as refusal:
        grpc_channel.unary_unary("/test.Api/Refuse")(b"", SECONDS)
    assert (refusal.value.code(), refusal.value.details()) == (grpc.StatusCode.NOT_FOUND, "no such thing")
    seen = [picked(line, "path", "status", "grpc_status") for line in caller.lines()]
    assert seen == [("/test.Api/Echo", 200, 0)] * 4 + [("/test.Api/Refuse", 200, 5)]


@pytest.fixture
def socket_port(certificates):
    def talk(connection):
        for message in connection:
            is_model = connection.request.path == RESPONSES
            for answer in map(json.dumps, EVENTS["responses"]) if is_model else [message]:
                connection.send(answer)

    context = server_context(certificates / "server.pem")
    with serve(talk, "127.0.0.1", 0, ssl=context, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]


def open_socket(caller, port, path, **options):
    """The threaded client reads and writes one TLS object at once, and hangs now and then, proxy or none."""
    url, trust = f"wss://api.example:{port}{path}", caller.trust("http/1.1")
    return connect(url, sock=caller.tunnel(port), ssl=trust, open_timeout=SECONDS, max_size=None, **options)


def test_a_websocket_is_relayed_and_recorded_by_its_sizes(caller, socket_port):
    async def chat():
        async with open_socket(caller, socket_port, "/chat?token=MARKER") as connection:
            for message in ("MARKER", random.Random(0).randbytes(2_000_000)):
                await connection.send(message)
                assert await connection.recv() == message

    asyncio.run(asyncio.wait_for(chat(), SECONDS))
    upgrade, relay = caller.wait(2)
    assert picked(upgrade, "kind", "path", "status") == ("http", "/chat", 101)
    assert picked(relay, "kind", "protocol") == ("opaque", "websocket")
    assert min(relay["request_bytes"], relay["response_bytes"]) > 2_000_000
    assert "MARKER" not in caller.serve.record.read_text()


@pytest.mark.parametrize("compression", ["deflate", None])
def test_each_response_on_a_models_websocket_is_on_record_when_it_arrives(caller, socket_port, compression):
    async def ask():
        async with open_socket(caller, socket_port, RESPONSES, compression=compression) as connection:
            for turn in range(3):
                request = json.dumps({"type": "response.create", "input": f"MARKER {turn}"})
                await connection.send(request)
                events = [json.loads(await connection.recv()) for _ in EVENTS["responses"]]
                assert events == EVENTS["responses"]
                facts = picked(caller.lines("model")[turn], "scheme", "request_sha256", "tool_calls")
                assert facts == ("wss", hashlib.sha256(request.encode()).hexdigest(), EXPECTED)

    asyncio.run(asyncio.wait_for(ask(), SECONDS))
    assert caller.line("opaque")["model_responses"] == 3


def echo(peer):
    while data := peer.recv():
        peer.send(data)


def test_raw_tcp_can_be_half_closed_and_still_answered(caller, origin):
    server = origin(lambda peer: peer.send(read_all(peer.socket)[::-1]), tls=False)
    data = b"\0" + random.Random(0).randbytes(3_000_000)
    with caller.tunnel(server.port, early=data[:9]) as connection:
        connection.sendall(data[9:])
        connection.shutdown(socket.SHUT_WR)
        assert read_all(connection) == data[::-1]
    facts = picked(caller.line(), "kind", "protocol", "request_bytes", "response_bytes")
    assert facts == ("opaque", "tcp", len(data), len(data))


def test_a_raw_connection_that_is_reset_does_not_look_whole(caller, origin):
    server = origin(lambda peer: (peer.send(b"half"), peer.recv(), peer.reset()), tls=False)
    with caller.tunnel(server.port) as connection:
        assert read_until(connection, b"half") == b"half"
        connection.sendall(b"\0")
        with pytest.raises(ConnectionResetError):
            read_all(connection)
    assert picked(caller.line(), "kind", "error") == ("opaque", "upstream_reset")


def test_a_bad_request_line_does_not_pass_for_another_protocol(caller, origin):
    server = origin(tls=False)
    with caller.tunnel(server.port, early=b"POST /a b HTTP/1.1\r\nHost: api.example\r\n\r\n") as connection:
        assert read_all(connection).startswith(b"HTTP/1.1 400")
    assert server.received == 0


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
@pytest.mark.parametrize("greeting", [b"", b"220 ready\r\n"])
def test_other_protocols_work_bare_or_in_tls_whoever_speaks_first(caller, origin, protocol, greeting):
    server = origin(lambda peer: (peer.send(greeting), echo(peer)), tls=protocol == "tls")
    connection = caller.tunnel(server.port)
    if protocol == "tls":
        connection = caller.trust().wrap_socket(connection, server_hostname="api.example")
    with connection:
        assert read_until(connection, greeting) == greeting
        connection.sendall(b"PING\r\n")
        assert read_until(connection, b"\n") == b"PING\r\n"
    assert picked(caller.line(), "protocol", "request_bytes", "response_bytes") == (
        protocol,
        6,
        6 + len(greeting),
    )


def test_a_client_that_does_not_trust_us_is_named_and_passthrough_lets_it_by(caller, origin, certificates):
    server = origin()
    pinned = ssl.create_default_context(cafile=certificates / "ca.pem")
    with httpx.Client(proxy=caller.proxy, verify=pinned, trust_env=False, timeout=SECONDS) as client:
        with pytest.raises(httpx.ConnectError):
            client.get(server.url())
        assert caller.line("tls_rejected")["host"] == "api.example"
        assert server.requests == []
        assert client.get(server.url("/MARKER", "pinned.example")).text == "ok"
    assert picked(caller.line("opaque"), "host", "protocol", "path") == (
        "pinned.example",
        "passthrough",
        None,
    )


def test_a_handshake_with_nothing_after_it_is_a_suspected_rejection(caller, origin):
    caller.tunnel(origin().port, sni="api.example").close()
    assert eventually(lambda: caller.lines("tls_rejected"))[0]["suspected"] is True
