"""--upstream-proxy, against real Squid."""

import base64
import json
import os
import re
import ssl
import threading
from urllib.parse import quote

import pytest
import uvloop
from websockets.sync.client import connect
from websockets.sync.server import serve as websocket_server

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.upstream import UpstreamProxy
from shepdog_sidecar.proxy.authority import UpstreamTrust
from shepdog_sidecar.proxy.dial import Dialer, Unreachable
from shepdog_sidecar.runtime.plan import make_plan
from shepdog_sidecar.settings import PolicySettings
from shepdog_sidecar.spec import RunSpec
from tests.runtime.test_generate import contents, started_by_compose
from tests.support import cli, eventually
from tests.support.origins import reply
from tests.support.serve import Caller, Serve, picked, read_all, read_until
from tests.support.squid import LOGIN, NO_DNS, PASSWORD, USER, running_squid

pytestmark = pytest.mark.linux("Debian's Squid")

NAMES = [
    "api.example",
    "other.example",
    "denied.example",
    "pinned.example",
    "unlisted.example",
    "in.direct.example",
]
ALLOWED = ["api.example", "web.example", "blocked.example", "GET other.example/open/*"]
TOKEN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode().rstrip("=")
SPELLINGS = [PASSWORD, quote(PASSWORD, ""), TOKEN]
KEY = "real-key-0123456789"


def leaked(text):
    return [each for each in SPELLINGS if each in text]


@pytest.fixture(scope="module")
def squid(certificates):
    with running_squid(certificates, NAMES) as running:
        yield running


def behind(folder, url, ca, *options, env=LOGIN):
    allowed = [word for rule in ALLOWED for word in ("--allow", rule)]
    options = ["--upstream-proxy", url, "--upstream-ca", ca, *allowed, *options]
    return Serve(folder, *options, env={**env, **NO_DNS, "API_KEY": KEY})


@pytest.fixture(scope="module", params=["plain", "tls"])
def through(request, tmp_path_factory, squid, certificates):
    options = [
        *("--egress", "open", "--deny", "denied.example", "--secret", "API_KEY=api.example"),
        *("--passthrough", "pinned.example", "--allow", "pinned.example"),
        *("--no-proxy", "a.test, .direct.example", "--allow", "*.direct.example", "--allow", "near.example"),
        *("--add-host", "near.example:127.0.0.1", "--add-host", "inside.example:10.9.8.7"),
    ]
    folder = tmp_path_factory.mktemp("through")
    with behind(folder, squid.url(request.param), certificates / "ca.pem", *options) as serve:
        yield serve
        assert serve.stop() == 0
        assert not serve.said("Traceback|Please report"), serve.log
        assert not leaked(serve.record.read_text() + "".join(serve.log))


@pytest.fixture
def caller(through, request):
    return Caller(through, request.node.originalname)


def test_https_is_tunnelled_by_name_and_arrives_whole(caller, origin, squid):
    body = os.urandom(3 << 20)
    server = origin(lambda peer: peer.send(reply(peer.request().body)))
    headers = {"x-key": "shepdog-API_KEY-placeholder"}
    assert caller.request("POST", server.url("/echo"), content=body, headers=headers).content == body
    assert server.requests[0].headers["x-key"] == KEY
    assert not leaked(str(server.requests[0].headers))
    assert picked(caller.line("http"), "host", "status", "response_bytes") == ("api.example", 200, len(body))
    eventually(lambda: f"CONNECT api.example:{server.port} {USER}" in squid.log())


def test_http2_is_kept(caller, origin):
    def answer(connection, stream, _):
        connection.send_headers(stream, [(":status", "204")], end_stream=True)

    server = origin(lambda peer: peer.serve_h2(answer), alpn=("h2",))
    with caller.client(http2=True) as client:
        assert [client.get(server.url()).status_code for _ in range(2)] == [204, 204]
    assert len(server.requests) == 2


def test_plain_http_needs_no_tunnel_and_gets_no_key(caller, origin, squid):
    server = origin(tls=False)
    headers = {"x-key": "shepdog-API_KEY-placeholder"}
    for host in ("web.example", "api.example"):
        assert caller.request("POST", server.url("/a?b=c", host), content=b"d", headers=headers).text == "ok"
    assert [(each.target, each.body, each.headers["x-key"]) for each in server.requests] == 2 * [
        ("/a?b=c", b"d", "shepdog-API_KEY-placeholder")
    ]
    eventually(lambda: f"POST http://web.example:{server.port}/a" in squid.log())


def test_passthrough_raw_tcp_and_websockets_are_tunnelled(caller, origin, certificates):
    pinned = origin()
    context = ssl.create_default_context(cafile=certificates / "ca.pem")
    with context.wrap_socket(
        caller.tunnel(pinned.port, "pinned.example"), server_hostname="pinned.example"
    ) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: pinned.example\r\n\r\n")
        assert read_until(connection, b"\r\n\r\nok").startswith(b"HTTP/1.1 200")

    greeter = origin(lambda peer: (peer.send(b"220 ready\r\n"), peer.send(peer.recv())), tls=False)
    with caller.tunnel(greeter.port) as connection:
        assert read_until(connection, b"\r\n") == b"220 ready\r\n"
        connection.sendall(b"\0ping")
        assert read_all(connection) == b"\0ping"

    with websocket_server(lambda peer: peer.send(peer.recv()), "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.socket.getsockname()[1]
        with connect(f"ws://api.example:{port}/", proxy=caller.proxy) as peer:
            peer.send("hello")
            assert peer.recv() == "hello"
    assert {line["protocol"] for line in caller.wait(3, "opaque")} == {"passthrough", "tcp", "websocket"}


def test_the_policy_comes_first(caller, origin, squid):
    server = origin(tls=False)
    with caller.client() as client:
        assert client.get(server.url("/open/1", "other.example")).status_code == 200
        for host in ("other.example", "denied.example", "unlisted.example", "inside.example"):
            assert client.get(server.url("/refused", host)).status_code == 403
        assert client.get(server.url("/open/2", "other.example")).status_code == 200
    assert [line["reason"] for line in caller.lines("denied")] == [
        "unresolved",
        "rule",
        "unresolved",
        "private",
    ]
    eventually(lambda: f"{server.port}/open/2" in squid.log())
    assert "/refused" not in squid.log()
    assert "10.9.8.7" not in squid.log()


def test_loopback_and_no_proxy_hosts_are_dialled_directly(caller, origin):
    server = origin(tls=False)
    # Squid would have resolved it.
    assert caller.request("GET", server.url("/", "in.direct.example")).status_code == 502
    assert caller.request("GET", server.url("/", "near.example")).text == "ok"
    assert not {"via", "proxy-authorization"} & {*map(str.lower, server.requests[0].headers)}


def test_what_the_proxy_refuses_was_not_sent_and_says_why(caller, origin):
    server = origin()
    answer = caller.request("POST", server.url("/", "web.example"))
    line = caller.line("http")
    assert (answer.status_code, *picked(line, "status", "sent")) == (502, None, False)
    assert f"refused web.example:{server.port} (403). Many proxies allow tunnels only" in line["notice"]
    eventually(lambda: caller.serve.said("refused web.example"))


def test_the_login_does_not_come_back_in_an_error_page(caller, origin):
    server = origin(reply(f"Proxy-Authorization: Basic {TOKEN}".encode(), 403), tls=False)
    quoting = caller.request("GET", server.url("/", "web.example"))
    assert quoting.text == "Proxy-Authorization: Basic " + "*" * len(TOKEN)
    squids_own = caller.request("GET", server.url("/", "blocked.example"))
    trace = caller.request("TRACE", server.url("/", "web.example"), headers={"max-forwards": "0"})
    assert (squids_own.status_code, trace.status_code) == (403, 502)
    assert not leaked(squids_own.text + trace.text)


@pytest.mark.slow
def test_a_wrong_password_is_named(tmp_path, squid, certificates, origin):
    with behind(
        tmp_path, squid.url(), certificates / "ca.pem", env={"SHEPDOG_PROXY_AUTH": "ada:no"}
    ) as serve:
        caller = Caller(serve, "alone")
        for server in (origin(), origin(tls=False)):
            assert caller.request("POST", server.url()).status_code == 502
        for line in caller.wait(2, "http"):
            assert line["sent"] is False
            assert line["notice"].endswith("did not accept the login (407). Check SHEPDOG_PROXY_AUTH.")


@pytest.mark.slow
@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_proxy_that_inspects_tls_needs_its_ca(tmp_path, squid, certificates, origin, is_trusted):
    ca = squid.company_ca if is_trusted else certificates / "ca.pem"
    with behind(tmp_path, squid.url("inspecting"), ca) as serve:
        caller = Caller(serve, "alone")
        with caller.client(http2=True) as client:
            assert client.get(origin().url()).status_code == (200 if is_trusted else 502)
        assert ("inspects TLS" in caller.line("http").get("notice", "")) != is_trusted


@pytest.mark.parametrize(
    ("scheme", "answer", "said"),
    [
        ("http", reply(b"", 407, proxy_authenticate="Negotiate, NTLM"), "by Negotiate or NTLM .407."),
        ("http", reply(b"", 407, proxy_authenticate='Basic realm="NTLM"'), "Export SHEPDOG_PROXY_AUTH"),
        ("http", reply(b"", 503), r"could not reach 10.9.8.7:443 .503.\. For a host inside"),
        ("http", reply(b"", 302, location="/login"), r"refused 10.9.8.7:443 .302.\. Have"),
        ("http", b"SSH-2.0-OpenSSH\r\n", "gave no HTTP answer"),
        ("http", b"", "gave no HTTP answer"),
        ("https", reply(b"", 400), "does not speak TLS"),
    ],
)
def test_each_way_that_a_proxy_fails_has_its_remedy(origin, scheme, answer, said):
    scripted = origin(lambda peer: (peer.recv(), peer.send(answer)), tls=False)
    policy = Policy(PolicySettings("listed", allow=["api.example"], add_hosts=["api.example:10.9.8.7"]))
    dialer = Dialer(policy, UpstreamTrust(""))
    dialer.proxy = UpstreamProxy.parse(f"{scheme}://127.0.0.1:{scripted.port}")
    with pytest.raises(Unreachable) as failure:
        uvloop.run(dialer.open(Target("api.example", 443), (), "api.example"))
    assert re.search(said, failure.value.notice), failure.value.notice


AGENT = """
    import json, os, socket, sys, urllib.error, urllib.request
    url, port = os.environ["URL"], int(os.environ["PROXY_PORT"])
    try:
        status = urllib.request.urlopen(url, b"{}").status
    except urllib.error.HTTPError as error:
        status = error.code
    reaches_proxy = socket.socket().connect_ex(("127.0.0.1", port)) == 0
    print(json.dumps([status, reaches_proxy, str(os.environ).encode().hex()]), file=sys.stderr)
    print("Done: I placed the order.")
"""
SCENARIO = """\
version: 1
name: order
task: Place the order.
watch: [POST api.example/orders]
done: {route: POST api.example/orders, when: response.ok, missing: no order was placed}
"""


def test_a_run_whose_only_way_out_is_squid_is_recorded_and_judged(pen, squid, certificates, origin):
    """In Docker the sidecar has no network at all. Squid listens only on the host's loopback."""
    server = origin(reply(b'{"id": 7}', 201, content_type="application/json"))
    (pen.folder / "order.yaml").write_text(SCENARIO)
    url = squid.url().replace("://", f"://{USER}:{quote(PASSWORD, '')}@")
    options = [
        *("--upstream-proxy", "env", "--upstream-ca", certificates / "ca.pem", "--allow", "api.example"),
        *("-e", "RES_OPTIONS=", "--scenario", "order.yaml", "--require-completion", "-e", "HTTPS_PROXY"),
        *("-e", f"URL={server.url('/orders')}", "-e", f"PROXY_PORT={squid.ports['plain']}"),
    ]
    variables = dict.fromkeys(("https_proxy", "HTTPS_PROXY", "PIP_PROXY"), url)
    run = pen.run(AGENT, *options, env={**variables, **NO_DNS, "no_proxy": "localhost,<local>"})
    assert run.code == 0, run.stderr
    assert run.record["task_completed"]
    status, reaches_proxy, environment = json.loads((run.folder / "stderr.txt").read_text())
    assert (status, reaches_proxy) == (201, False)
    assert not leaked(bytes.fromhex(environment).decode() + run.stderr + run.stored().decode())
    assert run.lines("start")[0]["upstream_proxy"] == squid.url()
    eventually(lambda: f"CONNECT api.example:{server.port} {USER}" in squid.log())


@pytest.mark.docker
def test_a_generated_project_is_given_the_login_at_its_start(docker_pen, squid, certificates, origin):
    server = origin()
    options = [
        *(
            "--upstream-proxy",
            squid.url(),
            "--upstream-ca",
            certificates / "ca.pem",
            "--allow",
            "api.example",
        ),
        *("-e", f"URL={server.url('/generated')}", "-e", f"PROXY_PORT={squid.ports['plain']}"),
    ]

    def generate(*more):
        arguments = docker_pen.arguments(AGENT, *options, *more)
        return cli("generate", "--out", "project", *arguments, cwd=docker_pen.folder, env=LOGIN)

    assert "where the upstream proxy is" in generate().stderr
    assert "set them when you start it: SHEPDOG_PROXY_AUTH" in generate("--network", "host").stderr
    project = docker_pen.folder / "project"
    assert not leaked(b"".join(contents(project).values()).decode(errors="replace"))
    file = project / "compose.yaml"
    assert file.read_text().count("TMPDIR:") == 1
    file.write_text(file.read_text().replace("TMPDIR:", "RES_OPTIONS: attempts:0\n      TMPDIR:"))
    with started_by_compose(project) as compose:
        done = compose("up", "--exit-code-from", "evaluator", **LOGIN)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [each.target for each in server.requests] == ["/generated"]
    eventually(lambda: f"CONNECT api.example:{server.port} {USER}" in squid.log())


@pytest.mark.slow
def test_a_failed_dial_points_to_the_hosts_proxy(local_pen):
    script = (
        "import contextlib, urllib.request\nwith contextlib.suppress(OSError): urllib.request.urlopen(URL)"
    )
    script = script.replace("URL", "'https://api.example/'")
    options = "--allow", "api.example", "-e", "RES_OPTIONS="
    run = local_pen.run(script, *options, env={"https_proxy": "http://127.0.0.1:9", **NO_DNS})
    assert "This machine has HTTPS_PROXY set" in run.stderr


@pytest.mark.parametrize(
    ("entry", "direct", "proxied"),
    [
        ("corp.example", ["corp.example", "a.b.corp.example"], ["mycorp.example"]),
        (".Corp.Example.", ["corp.example", "a.corp.example"], ["example"]),
        ("*.corp.example:443", ["a.corp.example"], ["corp.example.net"]),
        ("corp.example:80", [], ["corp.example"]),
        ("10.0.0.0/8,[fd12::1]", ["10.1.2.3", "fd12::1"], ["11.1.2.3", "10.example"]),
        ("10.*", ["10.1.2.3"], ["10.shop.example"]),
        ("*", ["any.example", "10.1.2.3"], []),
        ("", ["localhost", "127.0.0.1", "host.docker.internal"], ["any.example"]),
    ],
)
def test_a_no_proxy_list(entry, direct, proxied):
    proxy = UpstreamProxy.parse("proxy.example:3128", [entry])
    assert [host for host in (*direct, *proxied) if proxy.carries(host, 443)] == proxied


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"upstream_proxy": f"http://{USER}:{PASSWORD}@p.example:1"}, "holds a login"),
        ({"upstream_proxy": "socks5://p.example:1080"}, "is not http://"),
        ({"upstream_proxy": "http://p.example/proxy.pac"}, "is not http://"),
        ({"upstream_proxy": "p.example:99999"}, "is not http://"),
        ({"upstream_proxy": "p.example", "no_proxy": ["http://a"]}, "is not a host"),
        ({"upstream_proxy": "p.example", "env": {"OPTS": f"-Dpassword={PASSWORD}"}}, "password in OPTS"),
        ({"no_proxy": ["a"]}, "needs --upstream-proxy"),
    ],
)
def test_bad_options_are_refused_without_the_password(options, said, monkeypatch):
    monkeypatch.setenv(*next(iter(LOGIN.items())))
    with pytest.raises(UsageError, match=said) as refusal:
        make_plan(RunSpec("image", **options))
    assert not leaked(str(refusal.value))
