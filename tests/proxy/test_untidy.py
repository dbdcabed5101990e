"""Whatever curl gets from a server directly, it gets through us: the two are compared, side by side."""

import gzip
import subprocess
from dataclasses import dataclass, field

import hpack
import pytest
from hyperframe import frame as frames

from tests.support.origins import END, STREAM, chunk, head, reply
from tests.support.serve import SECONDS, picked, read_all

OK = b"HTTP/1.1 200 OK\r\n"
MARK = b"X-Mark: a\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n"
BODY = chunk(b"hello") + END
ZIPPED = gzip.compress(b"hello")


def fields(lines):
    return OK + lines + MARK + HELLO


def status(line):
    return line + b"\r\n" + MARK + HELLO


def length(lines):
    return OK + lines + b"\r\n\r\nhello"


def trailers(lines):
    return OK + CHUNKS + chunk(b"hello") + b"0\r\n" + lines + b"\r\n\r\n"


# The server stays connected after each of these, so a reader that waits for more would hang.
KEPT_OPEN = {
    "tidy": fields(b""),
    "bare LF": b"HTTP/1.1 200 OK\nX-Mark: a\nContent-Length: 5\n\nhello",
    "mixed line ends": b"HTTP/1.1 200 OK\nX-Mark: a\r\nContent-Length: 5\n\r\nhello",
    "doubled CR": b"HTTP/1.1 200 OK\r\r\nX-Other: a\r\r\nContent-Length: 5\r\r\n\r\r\nhello",
    "folded": OK + b"X-Mark: a\r\n  b\r\n\tc\r\n" + HELLO,
    "fold of nothing": fields(b"X-Other: a\r\n \r\n"),
    "no name": fields(b": nameless\r\n"),
    "no colon": fields(b"just words\r\n"),
    "pseudo-header": fields(b":status: 500\r\n"),
    "no value": fields(b"X-Other:\r\n"),
    "no space": OK + b"X-Mark:a\r\nContent-Length:5\r\n\r\nhello",
    "space round a value": OK + b"X-Mark: \t a \t\r\nContent-Length:  5  \r\n\r\nhello",
    "space before a colon": fields(b"X-Other : b\r\n"),
    "space in a name": fields(b"X Other: b\r\n"),
    "signs in a name": fields(b"X(Other)[1]/@: b\r\n"),
    "accent in a name": fields("X-Café: b\r\n".encode()),
    "accent in a value": OK + "X-Mark: café\r\n".encode() + HELLO,
    "Latin-1 in a value": fields(b"X-Other: caf\xe9\r\n"),
    "controls in a value": fields(b"X-Other: a\x01\x1b\x7fb\r\n"),
    "CR in a value": fields(b"X-Other: a\rb\r\n"),
    "repeated field": fields(b"X-Mark: b\r\nx-mark: c\r\n"),
    "long field": fields(b"X-Other: " + b"a" * 60_000 + b"\r\n"),
    "many fields": fields(b"".join(b"X-%d: %s\r\n" % (each, b"a" * 40) for each in range(900))),
    "connection fields": fields(b"Connection: keep-alive, X-Other\r\nKeep-Alive: timeout=5\r\n"),
    "proxy connection": fields(b"Proxy-Connection: keep-alive\r\n"),
    "offer of an upgrade": fields(b"Upgrade: h2,h2c\r\nConnection: Upgrade\r\n"),
    "fields of a request": fields(b"TE: gzip\r\nHost: other\r\nExpect: 100-continue\r\n"),
    "repeated length": length(b"Content-Length: 5\r\nContent-Length: 5"),
    "listed length": length(b"Content-Length: 5, 5"),
    "two lengths": length(b"Content-Length: 3\r\nContent-Length: 5"),
    "zeros before a length": length(b"Content-Length: 0005"),
    "signed length": length(b"Content-Length: +5"),
    "words after a length": length(b"Content-Length: 5 bytes"),
    "body past its length": length(b"Content-Length: 3"),
    "blank line after a body": fields(b"") + b"\r\n",
    "second response unasked": fields(b"") + reply(b"other"),
    "length, then chunked": OK + b"Content-Length: 2\r\n" + CHUNKS + BODY,
    "chunked, then length": OK + b"Transfer-Encoding: chunked\r\nContent-Length: 99\r\n\r\n" + BODY,
    "chunked, and a bad length": OK + b"Transfer-Encoding: chunked\r\nContent-Length: x\r\n\r\n" + BODY,
    "chunked in capitals": OK + b"TRANSFER-ENCODING: Chunked\r\n\r\n" + BODY,
    "chunked twice": OK + b"Transfer-Encoding: chunked\r\n" + CHUNKS + BODY,
    "chunked, listed twice": OK + b"Transfer-Encoding: chunked, chunked\r\n\r\n" + BODY,
    "identity and chunked": OK + b"Transfer-Encoding: identity, chunked\r\n\r\n" + BODY,
    "gzip and chunked": OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + chunk(ZIPPED) + END,
    "gzipped content": reply(ZIPPED, content_encoding="gzip"),
    "chunk extensions": OK + CHUNKS + b'5;a=b;c="d e"\r\nhello\r\n0;last\r\n\r\n',
    "space after a size": OK + CHUNKS + b"5  \r\nhello\r\n0 \t\r\n\r\n",
    "space before an extension": OK + CHUNKS + b"5 ; a\r\nhello\r\n" + END,
    "zeros before a size": OK + CHUNKS + b"0000000A\r\nhellohello\r\n0000\r\n\r\n",
    "bare LF in chunks": OK + CHUNKS + b"2\nhe\n3\nllo\n0\n\n",
    "space after a chunk": OK + CHUNKS + b"5\r\nhello \r\n" + END,
    "bytes after the last chunk": OK + CHUNKS + BODY + b"junk",
    "capitalised trailer": trailers(b"Server-Timing: db;dur=5"),
    "spaced trailer": trailers(b"X-Sum :  3 "),
    "framing in trailers": trailers(b"Content-Length: 9\r\nConnection: close\r\nTransfer-Encoding: chunked"),
    "odd trailers": trailers(b"X Sum: 3\r\n:status: 500"),
    "no reason": status(b"HTTP/1.1 200"),
    "empty reason": status(b"HTTP/1.1 200 "),
    "odd reason": status(b"HTTP/1.1 200 Tr\xe8s bien:\t\x01"),
    "reason with no space": status(b"HTTP/1.1 200OK"),
    "spaces in the status line": status(b"HTTP/1.1   200   OK  "),
    "version 2 in text": status(b"HTTP/2 200"),
    "no version": status(b"HTTP 200 OK"),
    "status 299": status(b"HTTP/1.1 299 Odd"),
    "status 999": status(b"HTTP/1.1 999 Request denied"),
    "1.0, kept alive": status(b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive"),
    "1.0, chunked": b"HTTP/1.0 200 OK\r\n" + CHUNKS + BODY,
    "100 unasked": head(100) + fields(b""),
    "102 and 103": head(102) + head(103, Link="</a>; rel=preload") + head(199) + fields(b""),
    "untidy 100": b"HTTP/1.1  100\nContent-Length: 0\nConnection: keep-alive\n\n" + fields(b""),
    "204 with a length": head(204, content_length=5),
    "204 with a body": reply(b"hello", 204),
    "204 with chunks": head(204, transfer_encoding="chunked") + END,
    "205 with a body": reply(b"hello", 205),
    "304 with a length": head(304, content_length=5),
    "304 with a body": reply(b"hello", 304),
    # Last, since some releases of curl fetch nothing more after it.
    "space before the first field": fields(b" X-Other: a\r\n"),
}
THEN_CLOSED = {
    "no length": OK + MARK + b"\r\nhello",
    "no fields": OK + b"\r\nhello",
    "no body": OK + b"\r\n",
    "1.0": b"HTTP/1.0 200 OK\r\n\r\nhello",
    "kept alive, with no length": length(b"Connection: keep-alive"),
    "identity": length(b"Transfer-Encoding: identity"),
    "identity with a length": length(b"Transfer-Encoding: identity\r\nContent-Length: 5"),
    "empty coding": length(b"Transfer-Encoding:"),
    "space before a length's colon": length(b"Content-Length : 5"),
    "huge length": length(b"Content-Length: " + b"9" * 30),
}
# What curl refuses must not be made to look whole.
BROKEN = {
    "body short of its length": length(b"Content-Length: 9"),
    "no last chunk": OK + CHUNKS + chunk(b"hello"),
    "cut in a chunk": OK + CHUNKS + b"9\r\nhello",
    "size that is no number": OK + CHUNKS + b"xyz\r\nhello\r\n" + END,
    "negative length": length(b"Content-Length: -5"),
    "not HTTP": b"SSH-2.0-OpenSSH\r\n",
    "nothing": b"",
}
# Releases of curl differ on these. Where this one refuses, we must still deliver the body.
CURL_MAY_REFUSE = {
    *("no colon", "space before the first field", "fold of nothing", "CR in a value", "doubled CR"),
    *("two lengths", "signed length", "words after a length", "chunked, and a bad length"),
    *("version 2 in text", "no version", "reason with no space", "spaces in the status line", "untidy 100"),
    *("no name", "pseudo-header", "odd trailers", "huge length", "space after a chunk"),
}
VERSIONS = pytest.mark.parametrize("version", ["1.1", "2"])


@dataclass
class Got:
    exit: int
    status: int
    body: bytes
    marks: list
    version: str = field(compare=False)


@pytest.fixture
def curl(caller, certificates, tmp_path):
    """One curl fetches each path in turn, and keeps its connection where it can."""

    def fetch(server, paths, version, *options, direct):
        way = (
            ["--noproxy", "*", "--resolve", f"api.example:{server.port}:127.0.0.1"]
            if direct
            else ["--noproxy", "", "--proxy", caller.proxy]
        )
        trust = ["--cacert", certificates / "ca.pem" if direct else caller.serve.ca]
        files = [tmp_path / f"{direct}-{number}" for number in range(len(paths))]
        urls = [
            word for path, file in zip(paths, files, strict=True) for word in (server.url(path), "-o", file)
        ]
        report = "%{exitcode} %{http_code} %{http_version} %header{x-mark}\n"
        command = ["curl", "-qs", "--compressed", f"--http{version}", "-m", SECONDS, "-w", report]
        done = subprocess.run([*map(str, [*command, *way, *trust, *options, *urls])], capture_output=True)
        lines = [line.split() for line in done.stdout.split(b"\n")[:-1]]
        return [
            Got(int(code), int(number), file.read_bytes() if file.exists() else b"", marks, spoken.decode())
            for (code, number, spoken, *marks), file in zip(lines, files, strict=True)
        ]

    def both(server, paths, version, *options):
        return [fetch(server, paths, version, *options, direct=direct) for direct in (True, False)]

    return both


def paths_of(table):
    return [f"/{number}" for number in range(len(table))]


def serving(table, *, closes=False, piece=None):
    responses = dict(zip(paths_of(table), table.values(), strict=True))

    def script(peer):
        while True:
            response = responses[peer.request().target]
            size = piece if piece and len(response) < 1000 else len(response) or 1
            for start in range(0, len(response), size):
                peer.send(response[start : start + size])
            if closes:
                return peer.socket.unwrap()

    return script


def differences(table, direct, through):
    wrong = {}
    for name, wanted, got in zip(table, direct, through, strict=True):
        is_excused = wanted.exit and name in CURL_MAY_REFUSE and (got.exit, got.body) == (0, b"hello")
        if not is_excused and (wanted.exit or got != wanted):
            wrong[name] = wanted, got
    return wrong


@VERSIONS
@pytest.mark.parametrize("table", [KEPT_OPEN, THEN_CLOSED], ids=["kept open", "then closed"])
@pytest.mark.slow
def test_an_untidy_response_arrives_and_is_recorded(curl, caller, origin, table, version):
    server = origin(serving(table, closes=table is THEN_CLOSED))
    direct, through = curl(server, paths_of(table), version)
    assert differences(table, direct, through) == {}
    assert {each.version for each in through} <= {"2"} if version == "2" else {"1", "1.1"}
    recorded = [picked(line, "path", "status", "error") for line in caller.wait(len(table), "http")]
    assert recorded == [(path, got.status, None) for path, got in zip(paths_of(table), through, strict=True)]


@pytest.mark.slow
def test_it_is_the_same_when_each_byte_comes_alone(curl, origin):
    # Bytes after a response's end would come late, and be taken for the next one's.
    late = ("past its", "unasked", "after the last", "after a body", "with a body", "with chunks")
    table = {name: each for name, each in KEPT_OPEN.items() if not any(word in name for word in late)}
    _, whole = curl(origin(serving(table)), paths_of(table), "2")
    _, in_pieces = curl(origin(serving(table, piece=1)), paths_of(table), "2")
    assert in_pieces == whole


@VERSIONS
def test_a_broken_response_stays_broken(curl, caller, origin, version):
    server = origin(serving(BROKEN, closes=True))
    for got in curl(server, paths_of(BROKEN), version, "-H", "Connection: close"):
        assert [name for name, each in zip(BROKEN, got, strict=True) if not each.exit] == []
    assert all(line["error"].startswith("upstream_") for line in caller.lines("http"))


@VERSIONS
def test_the_answer_to_head_has_no_body_whatever_it_says(curl, origin, version):
    table = {
        "listed": head(content_length="5, 5"),
        "chunked": STREAM,
        "none": head(),
        "long": head(content_length=9),
    }
    direct, through = curl(origin(serving(table)), paths_of(table), version, "--head")
    assert [(each.exit, each.status) for each in (*direct, *through)] == [(0, 200)] * 8


@VERSIONS
def test_a_server_may_answer_before_it_is_asked(curl, origin, version):
    server = origin(lambda peer: (peer.send(reply(b"busy", 503, connection="close")), peer.wait_for_close()))
    direct, through = curl(server, ["/"] * 10, version)
    assert through == direct == [Got(0, 503, b"busy", [], "")] * 10


@VERSIONS
def test_a_read_is_sent_again_when_a_kept_connection_is_dropped(curl, caller, origin, version):
    server = origin(lambda peer: (peer.request(), peer.send(reply()), peer.request()))
    direct, through = curl(server, ["/a", "/b"], version)
    assert through == direct == [Got(0, 200, b"ok", [], "")] * 2
    assert [line["status"] for line in caller.wait(3, "http")] == [200, None, 200]


@pytest.fixture(scope="module")
def upload(tmp_path_factory):
    path = tmp_path_factory.mktemp("upload") / "large"
    path.write_bytes(b"x" * 8_000_000)
    return path


@VERSIONS
@pytest.mark.parametrize("expect", ["Expect: 100-continue", "Expect:"])
@pytest.mark.parametrize("ending", ["closes", "resets", "stays", "has no length"])
@pytest.mark.slow
def test_an_upload_that_is_refused_on_its_head_gets_the_refusal(
    curl, caller, origin, upload, ending, expect, version
):
    def script(peer):
        peer.request(body=False)
        if ending == "has no length":
            peer.send(head(413) + b"too large")
            peer.socket.unwrap()
        peer.send(reply(b"too large", 413, connection="close"))
        {"closes": peer.socket.close, "resets": peer.reset}.get(ending, peer.wait_for_close)()

    options = ["-X", "PUT", "--data-binary", f"@{upload}", "-H", expect, "--expect100-timeout", SECONDS]
    # Directly, it is a race between curl's next write and its next read.
    _, through = curl(origin(script), ["/"] * 3, version, *options)
    assert [each.status for each in through] == [413] * 3
    lines = caller.wait(3, "http")
    assert [line["status"] for line in lines] == [413] * 3
    if ending != "has no length" or expect != "Expect:":
        assert through == [Got(0, 413, b"too large", [], "")] * 3
    if expect != "Expect:":
        assert [line["request_bytes"] for line in lines] == [0] * 3


@pytest.mark.parametrize("http2", [False, True])
def test_a_client_that_reads_only_after_its_whole_upload_gets_the_refusal_too(caller, origin, upload, http2):
    server = origin(lambda peer: (peer.request(body=False), peer.send(reply(b"no", 413)), peer.reset()))
    with caller.client(http2=http2) as client:
        assert client.put(server.url(), content=upload.read_bytes()).status_code == 413


@VERSIONS
def test_leave_to_upload_is_the_servers_to_give(curl, origin, upload, version):
    def script(peer):
        request = peer.request(body=False)
        peer.send(head(100))
        left = int(request.headers["content-length"])
        while left:
            left -= len(peer.recv())
        peer.send(reply(request.headers["expect"].encode(), connection="close"))

    options = [
        "--data-binary",
        f"@{upload}",
        "-H",
        "Expect: 100-continue",
        "--expect100-timeout",
        SECONDS * 2,
    ]
    direct, through = curl(origin(script), ["/"], version, *options)
    assert through == direct == [Got(0, 200, b"100-continue", [], "")]


def test_what_follows_an_ambiguous_response_is_never_taken_for_the_next_one(caller, origin):
    def script(peer):
        first = peer.request().target == "/first"
        peer.send(OK + b"Content-Length: 99\r\nContent-Length: 2\r\n\r\nok" if first else reply(b"real"))
        peer.request()
        peer.send(reply(b"forged"))

    get = b"GET /%s HTTP/1.1\r\nHost: api.example\r\n%s\r\n"
    requests = get % (b"first", b"") + get % (b"second", b"Connection: close\r\n")
    with caller.tunnel(origin(script, tls=False).port, early=requests) as connection:
        assert read_all(connection) == OK + b"content-length: 2\r\n\r\nok" + reply(b"real")


def test_the_unsent_body_of_a_refused_upload_cannot_hide_a_request(caller, origin):
    server = origin(
        lambda peer: (peer.request(body=False), peer.send(reply(b"no", 403)), peer.request()), tls=False
    )
    hidden = b"DELETE /all HTTP/1.1\r\nHost: api.example\r\n\r\n"
    put = b"PUT / HTTP/1.1\r\nHost: api.example\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(
        hidden
    )
    with caller.tunnel(server.port, early=put) as connection:
        assert b"connection: close" in read_all(connection)
        connection.sendall(hidden)
        assert read_all(connection) == b""
    assert (caller.line("http")["method"], server.received, server.requests) == ("PUT", len(put), [])


STATUS = (":status", "200")
# Each is a list of frames: fields, or a body's bytes, or a frame ready made. The last ends the stream.
HTTP2 = {
    "tidy": [[STATUS, ("x-mark", "a")], b"hello"],
    "space round a value": [[STATUS, ("x-mark", " a ")], b"hello"],
    "no value": [[STATUS, ("x-other", "")], b"hello"],
    "accent in a value": [[STATUS, ("x-mark", "café")], b"hello"],
    "large head": [[STATUS, *((f"x-{each}", "a" * 9000) for each in range(9))], b"hello"],
    "103": [[(":status", "103"), ("link", "</a>")], [STATUS], b"hello"],
    "empty frames": [[STATUS], b"", b"hello", b""],
    "unknown frame": [[STATUS], bytearray(b"\0\0\1\xee\0\0\0\0\0x"), b"hello"],
    "trailers": [[STATUS], b"hello", [("x-sum", "3 ")]],
    "empty trailers": [[STATUS], b"hello", []],
    "204 with a length of 0": [[(":status", "204"), ("content-length", "0")]],
    "304 with a length": [[(":status", "304"), ("content-length", "5")]],
    "304 with a length and an empty frame": [[(":status", "304"), ("content-length", "5")], b""],
    "status 999": [[(":status", "999")], b"hello"],
}


def serving_http2(peer):
    """Frames are made by hand, since h2 would not send most of these."""
    decoder, encoder = hpack.Decoder(), hpack.Encoder()
    responses = dict(zip(paths_of(HTTP2), HTTP2.values(), strict=True))
    incoming = peer.socket.makefile("rb")
    incoming.read(24)
    peer.send(frames.SettingsFrame().serialize())
    while header := incoming.read(9):
        got, size = frames.Frame.parse_frame_header(memoryview(header))
        got.parse_body(memoryview(incoming.read(size)))
        if isinstance(got, frames.SettingsFrame) and "ACK" not in got.flags:
            peer.send(frames.SettingsFrame(flags=["ACK"]).serialize())
        elif isinstance(got, frames.HeadersFrame):
            parts = responses[dict(decoder.decode(got.data))[":path"]]
            for number, part in enumerate(parts, 1):
                peer.send(framed(part, got.stream_id, encoder, ["END_STREAM"] * (number == len(parts))))


def framed(part, stream, encoder, flags):
    if isinstance(part, bytearray):
        return part
    if isinstance(part, bytes):
        return frames.DataFrame(stream, part, flags=flags).serialize()
    block = encoder.encode(part, huffman=False)
    made = [frames.HeadersFrame(stream, block[:16000], flags=flags)]
    made += [
        frames.ContinuationFrame(stream, block[at : at + 16000]) for at in range(16000, len(block), 16000)
    ]
    made[-1].flags.add("END_HEADERS")
    return b"".join(each.serialize() for each in made)


def test_an_untidy_http2_response_arrives(curl, origin):
    direct, through = curl(origin(serving_http2, alpn=["h2"]), paths_of(HTTP2), "2")
    assert differences(HTTP2, direct, through) == {}
