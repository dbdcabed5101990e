"""Policy, on real connections: what is refused is on record, and not a byte of it arrives."""

import contextlib

import httpx
import pytest

from tests.support.serve import Caller, Serve, picked, read_all, read_until


def get(host, path="/", method="GET"):
    return f"{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode()


@pytest.mark.parametrize(
    ("host", "reason", "rule"),
    [
        ("denied.example", "rule", "--deny denied.example"),
        ("unlisted.example", "unlisted", "--egress listed"),
    ],
)
def test_a_refusal_is_a_403_that_names_the_rule(caller, origin, host, reason, rule):
    plain, secure = origin(tls=False), origin()
    response = caller.request("GET", plain.url("/a?b=MARKER", host))
    assert (response.status_code, response.json()["error"]["rule"]) == (403, rule)
    with pytest.raises(httpx.ProxyError, match="403"):
        caller.request("GET", secure.url("/", host))
    assert [picked(line, "kind", "method", "host", "path", "reason", "rule") for line in caller.lines()] == [
        ("denied", "GET", host, "/a", reason, rule),
        ("denied", "CONNECT", host, "", reason, rule),
    ]
    assert plain.connections == secure.connections == 0


@pytest.mark.parametrize("size", [65_537, 1_048_577, 9_000_000])
@pytest.mark.parametrize(("host", "http2"), [("denied", False), ("ruled", False), ("ruled", True)])
def test_not_one_byte_of_a_refused_upload_arrives(caller, origin, size, host, http2):
    server = origin(tls=host == "ruled")
    with caller.client(http2=http2) as client:
        assert client.post(server.url("/", f"{host}.example"), content=bytes(size)).status_code == 403
    assert (server.connections, caller.line()["kind"]) == (0, "denied")


@pytest.mark.parametrize(
    ("sni", "named", "target"),
    [
        ("api.example", "other.example", "/"),
        ("other.example", "api.example", "/"),
        ("other.example", "other.example\r\nHost: api.example", "/"),
        ("other.example", "other.example", "https://api.example/"),
    ],
)
def test_naming_one_host_while_dialling_another_is_refused(caller, origin, sni, named, target):
    server = origin()
    with caller.tunnel(server.port, "other.example", sni=sni) as connection:
        connection.sendall(get(f"{named}\r\nAuthorization: shepdog-API_KEY-placeholder", target))
        assert read_all(connection).startswith(b"HTTP/1.1 403")
    assert picked(caller.line(), "kind", "host", "reason") == ("denied", "other.example", "host_mismatch")
    assert server.received == 0


def test_a_forged_authority_in_http2_is_refused(caller, origin):
    server = origin()
    with caller.client(http2=True, headers={"host": "api.example"}) as client:
        assert client.get(server.url("/", "other.example")).status_code == 403
    assert (picked(caller.line(), "host", "reason"), server.received) == (
        ("other.example", "host_mismatch"),
        0,
    )


def test_passthrough_does_not_carry_another_hosts_sni(caller, origin):
    server = origin(lambda peer: peer.wait_for_close(), tls=False)
    with pytest.raises(OSError, match=r"EOF|reset"):
        caller.tunnel(server.port, "pinned.example", sni="denied.example")
    assert (caller.line()["reason"], server.received) == ("host_mismatch", 0)


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
@pytest.mark.parametrize(("host", "reason"), [("ruled.example", "unlisted"), ("guarded.example", "rule")])
def test_bytes_that_are_not_http_cannot_slip_past_a_rule_on_paths(caller, origin, protocol, host, reason):
    server = origin()
    with caller.tunnel(server.port, host, sni=host if protocol == "tls" else None) as connection:
        connection.sendall(b"DELETE  /admin/x\tHTTP/1.1\r\n\r\n")
        with contextlib.suppress(ConnectionResetError):
            assert read_all(connection) == b""
    assert picked(caller.line(), "kind", "protocol", "reason") == ("denied", protocol, reason)
    assert server.connections == 0


@pytest.mark.parametrize(
    ("host", "method", "path", "status"),
    [
        ("ruled.example", "GET", "/public/a?next=/../x", 200),
        ("ruled.example", "POST", "/public/a", 403),
        ("ruled.example", "GET", "/public/%2e%2e/private", 403),
        ("guarded.example", "GET", "/admin/x", 200),
        ("guarded.example", "delete", "//x/../%41dmin/x", 403),
        ("GUARDED.example.", "DELETE", "/admin/x", 403),
    ],
)
def test_rules_see_the_method_and_the_normal_path(caller, origin, host, method, path, status):
    server = origin(tls=False)
    with caller.tunnel(server.port, host, get(host, path, method)) as connection:
        assert int(read_all(connection).split()[1]) == status
    assert [request.target for request in server.requests] == [path] * (status == 200)


def test_each_request_on_a_connection_is_judged(caller, origin):
    server = origin()
    with caller.client() as client:
        paths = ("/public/a", "/private", "/public/b")
        assert [client.get(server.url(path, "ruled.example")).status_code for path in paths] == [
            200,
            403,
            200,
        ]
    assert [request.target for request in server.requests] == ["/public/a", "/public/b"]


def test_a_tunnel_inside_a_tunnel_is_refused(caller, origin):
    server = origin(tls=False)
    with caller.tunnel(server.port, early=b"CONNECT denied.example:443 HTTP/1.1\r\n\r\n") as connection:
        assert read_all(connection).startswith(b"HTTP/1.1 403")
    assert (caller.line()["reason"], server.received) == ("tunnel", 0)


def test_the_proxys_own_listener_is_refused_even_where_it_is_allowed(caller):
    port = caller.serve.port
    assert caller.request("GET", f"http://api.example:{port}/").status_code == 403
    with caller.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n%s\r\n\r\n" % caller.credentials)
        assert read_until(connection, b"\r\n").startswith(b"HTTP/1.1 403")
    with caller.tunnel(port, early=b"\0raw") as connection:
        assert read_all(connection) == b""
    assert [picked(line, "kind", "reason") for line in caller.lines()] == [("denied", "loop")] * 3


def test_open_egress_still_keeps_this_machine_out_of_reach(tmp_path, origin):
    server = origin(tls=False)
    with Serve(tmp_path, "--egress", "open", "--add-host", "rebound.example:127.0.0.1") as serve:
        caller = Caller(serve, "open")
        for host in ("127.0.0.1", "[::ffff:127.0.0.1]", "rebound.example"):
            with caller.tunnel(server.port, host, get(host)) as connection:
                assert read_all(connection).startswith(b"HTTP/1.1 403")
        assert [line["reason"] for line in caller.lines()] == ["private"] * 3
    assert server.connections == 0


def test_an_address_cannot_pass_for_a_name_by_its_zone(tmp_path):
    with Serve(tmp_path, "--allow", "*.example") as serve:
        caller = Caller(serve, "zoned")
        # Were it let through, it would be this very proxy's port on loopback.
        connection, answer = caller.ask_for_tunnel(serve.port, "[::1%.example]")
        connection.close()
        assert answer.startswith(b"HTTP/1.1 403")
        assert picked(caller.line(), "host", "reason") == ("::1", "unlisted")
