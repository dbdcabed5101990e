"""`serve` as a service: callers, restarts, a failing disk, and a hard kill."""

import contextlib
import hashlib
import itertools
import json
import resource
import socket
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.dialects.samples import CALLS, CHAT, EVENTS
from tests.dialects.wire import ASK, on_chain, sse
from tests.support import PROGRAM, cli, eventually, wire
from tests.support.origins import END, STREAM, answering, chunk, reply
from tests.support.serve import SECONDS, Caller, Serve, picked, read_all, read_until


def kinds(serve):
    return [line.get("reason") if line["kind"] == "gap" else line["kind"] for line in serve.lines()]


def refused(folder, *options, env=None):
    """What `serve` says when it will not start."""
    where = ["--record", folder / "wire.jsonl", "--ca-dir", folder / "ca", "--listen", "127.0.0.1:0"]
    done = cli("serve", *where, "--egress", "listed", *options, env=env, timeout=SECONDS)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


def test_a_caller_with_no_name_is_anonymous(shared, origin):
    server = origin(tls=False)
    httpx.get(server.url("/nameless"), proxy=f"http://127.0.0.1:{shared.port}", timeout=SECONDS)
    assert [line["caller"] for line in shared.lines() if line.get("path") == "/nameless"] == ["anonymous"]


def test_with_callers_only_a_name_with_its_own_token_gets_through(tmp_path, reach, origin):
    (tmp_path / "callers.yaml").write_text("dev: dev-token-1\nprod: 0123456\n")
    plain, secure = origin(tls=False), origin()
    with Serve(tmp_path, *reach, "--callers", tmp_path / "callers.yaml") as serve:
        for name, token in (
            ("prod", "dev-token-1"),
            ("dev", ""),
            ("stranger", "0123456"),
            ("dev-token-1", ""),
        ):
            response = Caller(serve, name, token).request("GET", plain.url())
            assert (response.status_code, "proxy-authenticate" in response.headers) == (407, True)
            with pytest.raises(httpx.ProxyError, match="407"):
                Caller(serve, name, token).request("GET", secure.url())
        assert plain.connections == secure.connections == 0
        assert Caller(serve, "dev", "dev-token-1").request("GET", plain.url("/dev-token-1")).text == "ok"
        prod = Caller(serve, "prod", "0123456")
        with prod.tunnel(secure.port, sni="api.example") as connection:
            # Inside a tunnel the caller is the one that opened it.
            other = Caller(serve, "dev", "dev-token-1").credentials
            connection.sendall(b"GET / HTTP/1.1\r\nHost: api.example\r\n%s\r\n\r\n" % other)
            assert read_until(connection, b"ok") == reply()
    assert [picked(line, "caller", "reason") for line in wire(serve.record, "denied")] == [
        ("anonymous", "credentials")
    ] * 8
    assert [line["caller"] for line in wire(serve.record, "http")] == ["dev", "prod"]
    assert not [each for each in plain.requests + secure.requests if "proxy-authorization" in each.headers]
    assert "dev-token-1" not in serve.record.read_text() + "".join(serve.log)


@pytest.mark.slow
def test_the_chain_and_the_ca_go_on_across_restarts_however_it_stopped(tmp_path, reach, origin):
    server, record = origin(), tmp_path / "wire.jsonl"
    with Serve(tmp_path, *reach, env={"PROXY_WIRE_RECORD": str(record)}, record=False) as serve:
        ca = serve.ca.read_text()
        assert "Another process is writing" in refused(tmp_path)
        assert serve.stop() == 0
    with Serve(tmp_path, *reach) as serve:
        Caller(serve, "dev").request("GET", server.url())
    with Serve(tmp_path, *reach):
        pass
    torn = b'{"caller":"dev","ho'
    record.write_bytes(record.read_bytes() + torn)
    with Serve(tmp_path, *reach) as serve:
        assert serve.stop() == 0
    assert kinds(serve) == [
        "start",
        "seal",
        "start",
        "http",
        "unclean_stop",
        "start",
        "torn_line",
        "start",
        "seal",
    ]
    assert [line["seq"] for line in serve.lines()] == list(range(1, 10))
    assert serve.lines("gap")[1]["torn_sha256"] == hashlib.sha256(torn).hexdigest()
    assert [path.read_bytes() for path in tmp_path.glob("wire.jsonl.torn-*")] == [torn]
    assert cli("verify", record).stdout.startswith("INTACT  9 lines, sealed, 2 gaps on record")
    assert serve.ca.read_text() == ca
    assert stat.S_IMODE(serve.ca.with_name("ca-key.pem").stat().st_mode) == 0o600


def test_the_head_is_printed_as_it_moves_and_the_seal_is_signed(tmp_path, reach, origin):
    key, public = tmp_path / "key.pem", tmp_path / "key.pub"
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", key], check=True)
    subprocess.run(["openssl", "pkey", "-in", key, "-pubout", "-out", public], check=True)
    with Serve(tmp_path, *reach, "--head-every", 0.1, "--signing-key", key) as serve:
        Caller(serve, "dev").request("GET", origin(tls=False).url())
        (head,) = eventually(lambda: serve.said(r"head (\w{64}) seq 2\n"))
        assert [cli("verify", serve.record, *options).returncode for options in ([], ["--head", head])] == [
            3,
            0,
        ]
        serve.stop()
    assert serve.said(r"head (\w{64})")[-1] == serve.lines()[-1]["hash"]
    assert "sealed and signed" in cli("verify", serve.record, "--public-key", public).stdout


@pytest.mark.linux("prlimit")
@pytest.mark.slow
def test_a_stop_lets_a_response_finish_and_records_what_is_still_open(own, origin):
    go = threading.Event()
    slow = origin(answering(lambda _: go.wait(SECONDS) and reply()), tls=False)
    raw = origin(lambda peer: peer.wait_for_close(), tls=False)
    request = b"GET / HTTP/1.1\r\nHost: api.example\r\n\r\n"
    with (
        own.tunnel(slow.port, early=request) as finishing,
        own.tunnel(raw.port, early=request),
        own.tunnel(raw.port, early=b"\0raw"),
    ):
        eventually(lambda: slow.requests and raw.received == len(request) + 4)
        own.serve.process.terminate()
        go.set()
        assert read_all(finishing) == reply()
        assert own.serve.stop() == 0
    endings = {picked(line, "kind", "status", "error") for line in own.lines()}
    assert endings == {("http", 200, None), ("http", None, "run_ended"), ("opaque", None, "run_ended")}
    assert kinds(own.serve)[-1] == "seal"


def leave_room(serve, size):
    resource.prlimit(serve.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_while_the_record_cannot_be_written_nothing_leaves(own, origin):
    serve, body = own.serve, sse(EVENTS["chat"])
    server = origin(STREAM + chunk(body) + END)
    url = server.url(CHAT)
    with own.client() as client:
        client.post(url, content=ASK)
        # Room for part of a line, which must not be left behind.
        leave_room(serve, serve.record.stat().st_size + 50)
        # The request that meets the failure has left, so its response is whole and its line waits for room.
        assert client.post(url, content=ASK).content == body
        received = server.received
        assert [client.post(url, content=ASK).status_code for _ in range(2)] == [503, 503]
        assert server.received == received
        leave_room(serve, resource.RLIM_INFINITY)
        assert client.post(url, content=ASK).content == body
    assert serve.stop() == 0
    assert [line["kind"] for line in serve.lines()[-5:]] == ["model", "model", "gap", "model", "seal"]
    assert picked(serve.lines("gap")[0], "reason", "lost") == ("write_failed", 0)
    assert len(serve.said("Cannot write the record")) == 1
    assert "1 gap on record" in cli("verify", serve.record).stdout


def test_a_loss_that_was_never_written_down_leaves_the_record_unsealed(own, origin):
    leave_room(own.serve, own.serve.record.stat().st_size)
    assert own.request("GET", origin().url()).text == "ok"
    assert (own.serve.stop(), cli("verify", own.serve.record).returncode) == (4, 3)
    assert own.serve.said("lacks its last lines and its seal")


@pytest.mark.linux("prlimit")
def test_it_does_not_start_with_a_record_that_it_cannot_write(tmp_path):
    with Serve(tmp_path) as serve:
        serve.stop()
    where = ["--record", serve.record, "--ca-dir", serve.ca.parent, "--listen", "127.0.0.1:0"]
    command = ["prlimit", f"--fsize={serve.record.stat().st_size}", PROGRAM, "serve", *where]
    done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    assert (done.returncode, "listening" in done.stderr) == (4, False)


@pytest.mark.slow
def test_a_record_that_is_deleted_under_it_is_not_written_in_silence(tmp_path):
    with Serve(tmp_path) as serve:
        serve.record.unlink()
        assert serve.process.wait(SECONDS) == 4
    assert serve.said("was deleted")


@pytest.mark.slow
def test_after_kill_9_under_load_every_response_received_in_full_is_on_record(own, origin):
    body = sse(EVENTS["chat"])
    servers = [origin(reply(body)), origin(STREAM + chunk(body) + END)]
    received, numbers = [], itertools.count()

    def load(worker):
        with own.client(http2=worker >= 6) as client, contextlib.suppress(httpx.TransportError):
            while (number := next(numbers)) < 50_000:
                assert client.post(servers[worker % 2].url(f"/{number}{CHAT}"), content=ASK).content == body
                received.append(f"/{number}{CHAT}")

    with ThreadPoolExecutor(8) as pool:
        workers = pool.map(load, range(8))
        eventually(lambda: len(received) >= 400)
        own.serve.kill()
        list(workers)
    lines = map(json.loads, own.serve.record.read_text().split("\n")[:-1])
    recorded = {
        line["path"] for line in lines if line.get("tool_calls") == [on_chain(each) for each in CALLS]
    }
    assert set(received) <= recorded
    assert [cli("verify", own.serve.record, *more).returncode for more in ([], ["--allow-open"])] == [3, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "0.0.0.0:0"], "--callers"),
        (["--listen", "8080x"], "HOST:PORT"),
        (["--allow", "https://api.example"], "Leave out the scheme"),
        (["--secret", "UNSET_KEY=api.example"], "has no value"),
        (["--record", "/"], "Cannot write /"),
    ],
)
@pytest.mark.slow
def test_a_bad_option_is_one_line_and_nothing_starts(tmp_path, options, words):
    assert words in refused(tmp_path, *options)
    assert not (tmp_path / "wire.jsonl").exists()


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in refused(tmp_path, "--listen", f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize("content", ["my notes\n", "my notes", '{"prev": "0", "hash": "0"}\n'])
@pytest.mark.slow
def test_a_file_that_is_no_chain_is_left_alone(tmp_path, content):
    (tmp_path / "wire.jsonl").write_text(content)
    assert "cannot go on from its last line" in refused(tmp_path)
    assert (tmp_path / "wire.jsonl").read_text() == content
