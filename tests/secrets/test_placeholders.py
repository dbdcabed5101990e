"""A placeholder that a client accepts, and a note when one leaves unfilled."""

import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.secrets import Unfilled, placeholder, read_secrets
from tests.support.certificates import make_certificates

AGENT = """
    import os, urllib.error, urllib.request as web
    slack, bot = os.environ["SLACK"], os.environ["BOT"]
    print(slack, bot)
    for path, body in ((f"/bot{bot}/send", None), ("/missing", slack.encode())):
        try:
            web.urlopen(web.Request(os.environ["API"] + path, body, {"authorization": slack}, method="GET"))
        except urllib.error.HTTPError:
            pass
"""
VALUES = {"SLACK": "xoxb-made-up-0000", "BOT": "1234567:made-up-1111"}


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers["authorization"]))
        self.send_response(401 if body else 200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_checked_start_and_a_path_work_and_a_body_gets_a_note(local_pen, tmp_path_factory):
    make_certificates(folder := tmp_path_factory.mktemp("api"), ["api.example"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket, server.seen = tls.wrap_socket(server.socket, server_side=True), []
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        options = ["--add-host", "api.example:127.0.0.1", "--allow", "api.example"]
        options += ["--upstream-ca", folder / "ca.pem", "-e", f"API=https://api.example:{server.server_port}"]
        options += ["-e", f"BOT=1234567:{placeholder('BOT')}"]
        options += [word for name in VALUES for word in ("--secret", f"{name}=api.example")]
        run = local_pen.run(AGENT, *options, env=VALUES)
        server.shutdown()
    assert run.stdout == "xoxb-shepdog-SLACK-placeholder 1234567:shepdog-BOT-placeholder\n", run.stderr
    assert server.seen[0] == (f"/bot{VALUES['BOT']}/send", VALUES["SLACK"])
    assert "placeholder of SLACK: the key is never put into a body" in run.stderr
    assert b"made-up" not in run.stored()


@pytest.mark.parametrize(
    ("host", "is_tls", "why"),
    [
        ("other.example", True, "does not name"),
        ("api.example", False, "plain HTTP"),
        ("api.example", True, "a body"),
    ],
)
def test_only_a_refusal_gets_a_note_and_it_says_why(host, is_tls, why):
    unfilled = Unfilled(read_secrets(["SLACK=api.example"], VALUES), Target(host, 443, "POST", "/"), is_tls)
    assert not unfilled.notice(401)
    for byte in placeholder("SLACK").encode():
        unfilled.data(bytes([byte]))
    assert why in unfilled.notice(401)
    assert not unfilled.notice(200)
