"""HTTP/1 goes through unchanged, and each exchange gives one line."""

import hashlib
import random
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.origins import END, STREAM, answering, chunk, head, reply
from tests.support.serve import SECONDS, picked, read_all, read_until

GET = b"GET / HTTP/1.1\r\nHost: api.example\r\n\r\n"
LAST = b"GET /last HTTP/1.1\r\nHost: api.example\r\nConnection: close\r\n\r\n"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_exchange_is_unchanged_and_on_record_by_the_time_it_is_received(caller, origin, scheme):
    server = origin(reply(b"made", 201, x_from="server"), tls=scheme == "https")
    response = caller.request("PUT", server.url("/a%20b?q=1"), content=b"hello", headers={"x-to": "server"})
    (line,) = caller.lines()
    assert (response.status_code, response.content, response.headers["x-from"]) == (201, b"made", "server")
    (request,) = server.requests
    assert (request.target, request.body, request.headers["x-to"]) == ("/a%20b?q=1", b"hello", "server")
    assert not [name for name in request.headers if name.startswith("proxy")]
    assert line == line | {
        "kind": "http",
        "scheme": scheme,
        "method": "PUT",
        "host": "api.example",
        "port": server.port,
        "path": "/a%20b",
        "status": 201,
        "request_sha256": hashlib.sha256(b"hello").hexdigest(),
        "request_bytes": 5,
        "response_bytes": 4,
    }


def test_our_certificates_pass_strict_checks(caller, origin):
    context = caller.trust("http/1.1")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with context.wrap_socket(caller.tunnel(origin().port), server_hostname="api.example") as connection:
        assert connection.getpeercert()["subjectAltName"] == (("DNS", "api.example"),)


def test_three_identical_requests_at_once_give_three_lines_each_with_its_own_response(caller, origin):
    together = threading.Barrier(3, timeout=SECONDS)
    server = origin(answering(lambda _: reply(b"x" * (place := together.wait()), 200 + place)))
    with ThreadPoolExecutor(3) as pool:
        responses = list(pool.map(lambda _: caller.request("POST", server.url(), content=b"same"), range(3)))
    expected = [(200, 0), (201, 1), (202, 2)]
    assert sorted((each.status_code, len(each.content)) for each in responses) == expected
    assert sorted(picked(line, "status", "response_bytes") for line in caller.lines()) == expected


def test_one_connection_carries_many_requests_on_both_sides(caller, origin):
    server = origin()
    with caller.client() as client:
        assert [client.get(server.url()).text for _ in range(20)] == ["ok"] * 20
    assert len(caller.lines("http")) == 20
    assert server.connections <= 2


def test_pipelined_requests_are_answered_in_order(caller, origin):
    server = origin(answering(lambda request: reply(request.target.encode())), tls=False)
    requests = b"".join(GET.replace(b"/", b"/%d" % number, 1) + b"\r\n" for number in range(500))
    with caller.tunnel(server.port, early=requests + LAST) as connection:
        received = read_all(connection)
    paths = [*(f"/{number}" for number in range(500)), "/last"]
    assert received == b"".join(reply(path.encode()) for path in paths)
    assert [line["path"] for line in caller.lines()] == paths


@pytest.mark.parametrize(
    ("method", "response"),
    [
        ("HEAD", head(content_length=99)),
        ("HEAD", STREAM),
        ("GET", head(204)),
        ("GET", head(304, transfer_encoding="chunked")),
        ("GET", STREAM + chunk(b"one") + b"0\r\nx-sum: 3\r\n\r\n"),
        ("GET", reply(b"", 302, location="http://denied.example/")),
        ("GET", b"HTTP/1.1 200 OK\r\nset-cookie: a\r\nSet-Cookie: b\r\nx: \xff\r\ncontent-length: 0\r\n\r\n"),
    ],
)
def test_odd_responses_arrive_byte_for_byte_and_leave_the_connection_usable(caller, origin, method, response):
    server = origin(answering(lambda request: reply() if request.target == "/last" else response), tls=False)
    with caller.tunnel(server.port, early=GET.replace(b"GET", method.encode()) + LAST) as connection:
        assert read_all(connection) == response + reply()
    assert [line.get("error") for line in caller.lines()] == [None, None]


def test_interim_responses_do_not_take_the_place_of_the_real_one(caller, origin):
    server = origin(head(100) + head(103, link="</a>") + reply(b"real"))
    assert caller.request("GET", server.url()).text == "real"
    assert caller.line()["status"] == 200


def test_a_client_that_waits_for_leave_to_upload_gets_it(caller, origin):
    server = origin(lambda peer: (peer.send(head(100)), peer.request(), peer.send(reply())))
    with caller.tunnel(server.port, sni="api.example") as connection:
        connection.sendall(b"PUT / HTTP/1.1\r\nHost: api.example\r\nExpect: 100-continue\r\n")
        connection.sendall(b"Transfer-Encoding: chunked\r\n\r\n")
        assert read_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
        connection.sendall(chunk(b"body") + b"0\r\nx-sum: 4\r\n\r\n")
        assert read_until(connection, b"ok") == reply()
    assert (server.requests[0].body, server.requests[0].trailers) == (b"body", {"x-sum": "4"})
    assert caller.line()["request_sha256"] == hashlib.sha256(b"body").hexdigest()


@pytest.mark.parametrize("tls", [False, True])
def test_a_body_that_ends_with_its_connection_is_whole(caller, origin, tls):
    body = random.Random(0).randbytes(3_000_000)
    server = origin(lambda peer: (peer.request(), peer.send(b"HTTP/1.0 200 OK\r\n\r\n" + body)), tls=tls)
    assert caller.request("GET", server.url()).content == body
    assert picked(caller.line(), "response_bytes", "error") == (len(body), None)


@pytest.mark.parametrize("http2", [False, True])
def test_large_bodies_go_both_ways(caller, origin, http2):
    body = random.Random(0).randbytes(12_000_000)
    server = origin(answering(lambda request: STREAM + chunk(request.body) + END))
    with caller.client(http2=http2) as client:
        response = client.post(server.url(), content=iter([body[:5], body[5:]]))
    assert (response.http_version, response.content == body) == ("HTTP/2" if http2 else "HTTP/1.1", True)
    sizes = picked(caller.line(), "request_sha256", "request_bytes", "response_bytes")
    assert sizes == (hashlib.sha256(body).hexdigest(), len(body), len(body))


def test_an_answer_that_comes_before_the_upload_ends_is_delivered(caller, origin):
    def script(peer):
        peer.request(body=False)
        peer.send(reply(b"too large", 413))
        peer.wait_for_close()

    with caller.tunnel(origin(script).port, sni="api.example") as connection:
        connection.sendall(b"PUT / HTTP/1.1\r\nHost: api.example\r\nContent-Length: 1000\r\n\r\nstart")
        assert read_until(connection, b"large") == reply(b"too large", 413)
    assert picked(caller.line(), "status", "request_bytes", "request_cut") == (413, 5, True)


def test_an_offer_to_upgrade_to_h2c_is_dropped_so_that_the_connection_stays_readable(caller, origin):
    server = origin(tls=False)
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    assert caller.request("GET", server.url(), headers=offer).text == "ok"
    assert not offer.keys() & server.requests[0].headers.keys()


@pytest.mark.parametrize(
    "fields",
    [
        b"Content-Length: 5\r\nTransfer-Encoding: chunked",
        b"Content-Length: 5\r\nContent-Length: 6",
        b"Content-Length: -5",
        b"Transfer-Encoding : chunked",
        b"X-Folded: a\r\n b",
    ],
)
def test_a_request_that_servers_could_split_differently_is_not_sent(caller, origin, fields):
    server = origin(tls=False)
    request = b"POST / HTTP/1.1\r\nHost: api.example\r\n%s\r\n\r\n0\r\n\r\n" % fields
    with caller.tunnel(server.port, early=request) as connection:
        assert read_all(connection).startswith(b"HTTP/1.1 400")
    assert server.received == 0
