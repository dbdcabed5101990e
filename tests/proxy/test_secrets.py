"""A real value goes only to its host, only over verified TLS, and never comes back or into the record."""

import base64
import time
from urllib.parse import quote, unquote

import pytest

from tests.support.origins import END, STREAM, answering, chunk, reply
from tests.support.serve import picked

HELD = "shepdog-API_KEY-placeholder"


def basic(password):
    return "Basic " + base64.b64encode(f"user:{password}".encode()).decode()


@pytest.mark.parametrize("http2", [False, True])
def test_the_value_is_put_in_a_header_basic_credentials_and_a_query(caller, origin, key, http2):
    server = origin()
    with caller.client(http2=http2) as client:
        client.get(server.url(), headers={"x-api-key": f"Bearer {HELD}"})
        client.get(server.url(), auth=("user", HELD))
        client.get(server.url(f"/?key={HELD}"))
    header, credentials, query = server.requests
    assert header.headers["x-api-key"] == f"Bearer {key}"
    assert credentials.headers["authorization"] == basic(key)
    assert query.target == f"/?key={quote(key, '')}"
    seen = [picked(line, "kind", "host", "secret") for line in caller.lines()]
    assert seen == [("injected", "api.example", "API_KEY"), ("http", "api.example", None)] * 3
    assert "0123456789" not in caller.serve.record.read_text() + "".join(caller.serve.log)


def test_it_is_put_in_a_path_but_not_in_a_body(caller, origin, key):
    server = origin()
    caller.request("POST", server.url(f"/bot{HELD}/send"), content=HELD)
    assert (unquote(server.requests[0].target), server.requests[0].body) == (f"/bot{key}/send", HELD.encode())
    assert [line["path"] for line in caller.lines()] == [f"/bot{HELD}/send"] * 2


def test_a_placeholder_may_begin_as_the_value_does(caller, origin, key):
    server = origin()
    caller.request("GET", server.url(f"/?key={key[:4]}{HELD}"), headers={"x-key": f"Bearer {key[:4]}{HELD}"})
    assert server.requests[0].headers["x-key"] == f"Bearer {key}"
    assert server.requests[0].target == f"/?key={quote(key, '')}"


@pytest.mark.parametrize(("host", "tls"), [("other.example", True), ("api.example", False)])
def test_another_host_or_plain_http_gets_only_the_placeholder(caller, origin, host, tls):
    server = origin(tls=tls)
    caller.request("GET", server.url(f"/?key={HELD}", host), headers={"authorization": HELD})
    assert (server.requests[0].target, server.requests[0].headers["authorization"]) == (f"/?key={HELD}", HELD)
    assert caller.lines("injected") == []


def test_a_server_that_cannot_prove_its_name_gets_nothing(caller, origin):
    server = origin()
    response = caller.request("GET", server.url("/", "uncertified.example"), headers={"authorization": HELD})
    assert (response.status_code, server.received, caller.lines("injected")) == (502, 0, [])


def test_an_echo_is_starred_out_in_headers_and_body(caller, origin, key):
    def echo(request):
        said = " ".join((request.target, request.headers["x-api-key"], request.headers["authorization"]))
        return reply(said.encode(), x_echo=said)

    server = origin(answering(echo))
    response = caller.request(
        "GET", server.url(f"/?{HELD}"), headers={"x-api-key": HELD}, auth=("user", HELD)
    )
    stars = ["*" * len(form) for form in (quote(key, ""), key, basic(key)[6:])]
    assert response.text == response.headers["x-echo"] == "/?{} {} Basic {}".format(*stars)
    assert server.requests[0].headers["accept-encoding"] == "identity"


def test_an_echo_that_comes_in_pieces_is_starred_out_and_a_false_start_is_kept(caller, origin, key):
    def script(peer):
        value = peer.request().headers["authorization"]
        peer.send(STREAM)
        for letter in f"real {value} real":
            peer.send(chunk(letter.encode()))
            time.sleep(0.002)
        peer.send(END)

    response = caller.request("GET", origin(script).url(), headers={"authorization": HELD})
    assert response.text == f"real {'*' * len(key)} real"


def test_a_key_in_a_path_or_query_is_in_no_file_and_no_output(caller, origin, key):
    shaped = "sk-" + "Zq9" * 8
    server = origin(tls=False)
    for host in ("api.example", "denied.example"):
        caller.request("GET", server.url(f"/v1/{quote(key, '')}/{shaped}/x?key={shaped}&other=Zq9", host))
    assert [line["path"] for line in caller.lines()] == ["/v1/[masked]/[masked]/x"] * 2
    assert "Zq9" not in caller.serve.record.read_text() + "".join(caller.serve.log)
