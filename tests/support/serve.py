"""A real `serve` process, and a caller's ways of talking through it."""

import base64
import os
import re
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import httpx

from tests.support import PROGRAM, eventually, wire

SECONDS = 60


class Serve:
    """Egress is listed and every name is mapped, so that nothing is ever looked up."""

    def __init__(self, folder, *options, env=None, record=True):
        self.record = folder / "wire.jsonl"
        self.ca = folder / "ca" / "ca.pem"
        self.log = []
        where = ["--listen", "127.0.0.1:0", "--ca-dir", self.ca.parent, "--egress", "listed"]
        arguments = [*where, *(["--record", self.record] if record else []), *options]
        self.process = subprocess.Popen(
            [PROGRAM, "serve", *map(str, arguments)],
            env={**os.environ, **(env or {})},
            stderr=subprocess.PIPE,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        eventually(lambda: self.said("listening on") or not self._reader.is_alive())
        assert self.said("listening on"), self.log
        self.port = int(self.said(r"listening on \S+:(\d+),")[0])

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                self.log.append(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def said(self, pattern):
        return re.findall(pattern, "".join(self.log))

    def stop(self):
        self.process.terminate()
        return self._wait()

    def kill(self):
        self.process.kill()
        return self._wait()

    def _wait(self):
        code = self.process.wait(SECONDS)
        self._reader.join()
        return code

    def lines(self, kind=None):
        # A reader can catch a line half written.
        return eventually(lambda: _whole(self.record, kind))[0]

    def peak_megabytes(self):
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) >> 10
        )


def _whole(record, kind):
    try:
        return (wire(record, kind),)
    except ValueError:
        return None


class Caller:
    """Tests share a proxy, and tell their lines apart by the caller's name."""

    def __init__(self, serve, name, token="x"):
        self.serve = serve
        self.name = name
        self.proxy = f"http://{name}:{token}@127.0.0.1:{serve.port}"
        self.credentials = b"Proxy-Authorization: Basic " + base64.b64encode(f"{name}:{token}".encode())

    def trust(self, *alpn):
        context = ssl.create_default_context(cafile=self.serve.ca)
        if alpn:
            context.set_alpn_protocols(alpn)
        return context

    def client(self, **options):
        return httpx.Client(
            proxy=self.proxy, verify=self.trust(), trust_env=False, timeout=SECONDS, **options
        )

    def request(self, method, url, **options):
        with self.client() as client:
            return client.request(method, url, **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.serve.port), SECONDS)

    def ask_for_tunnel(self, port, host="api.example", early=b""):
        """The connection, and the head of the proxy's answer."""
        connection = self.connect()
        connection.sendall(
            b"CONNECT %s:%d HTTP/1.1\r\n%s\r\n\r\n%s" % (host.encode(), port, self.credentials, early)
        )
        return connection, read_until(connection, b"\r\n\r\n")

    def tunnel(self, port, host="api.example", early=b"", sni=None):
        connection, head = self.ask_for_tunnel(port, host, early)
        assert head.startswith(b"HTTP/1.1 200"), head
        return self.trust("http/1.1").wrap_socket(connection, server_hostname=sni) if sni else connection

    def lines(self, *kinds):
        """On a busy machine a client can be silent long enough for a dial that carries nothing."""
        return [
            line
            for line in self.serve.lines()
            if line["caller"] == self.name
            and (not kinds or line["kind"] in kinds)
            and not (line["kind"] == "opaque" and line["request_bytes"] + line["response_bytes"] == 0)
        ]

    def wait(self, count, *kinds):
        eventually(lambda: len(self.lines(*kinds)) >= count, SECONDS)
        lines = self.lines(*kinds)
        assert len(lines) == count, lines
        return lines

    def line(self, *kinds):
        return self.wait(1, *kinds)[0]


def read_until(connection, ending):
    """It stops short if the connection ends."""
    data = b""
    while not data.endswith(ending) and (byte := connection.recv(1)):
        data += byte
    return data


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def picked(line, *names):
    return tuple(line.get(name) for name in names)
