"""The ways to the scripted server: direct, through us, through stock mitmdump and through nginx."""

import asyncio
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import eventually
from tests.support.certificates import make_certificates
from tests.support.serve import Serve, read_until

HOST = "127.0.0.1"
SECONDS = 120
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log access.log;
  client_body_temp_path tmp; proxy_temp_path tmp;
  fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  upstream origin {{ server 127.0.0.1:{origin}; keepalive 64; }}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem}; keepalive_requests 1000000;
    location / {{ proxy_pass https://origin; proxy_http_version 1.1; proxy_set_header Connection ""; }}
  }}
}}
"""


class Way:
    def __init__(self, port, ca, pid=None, tunnel_to=None):
        self._address = (HOST, port)
        self._trust = ssl.create_default_context(cafile=ca)
        self._pid = pid
        self._tunnel_to = tunnel_to

    def _connect_request(self, host):
        return f"CONNECT {host}:{self._tunnel_to} HTTP/1.1\r\n\r\n".encode()

    def connect(self):
        connection = socket.create_connection(self._address, SECONDS)
        if self._tunnel_to:
            connection.sendall(self._connect_request(HOST))
            read_until(connection, b"\r\n\r\n")
        return self._trust.wrap_socket(connection, server_hostname=HOST)

    async def open(self, host=HOST):
        reader, writer = await asyncio.open_connection(*self._address)
        if self._tunnel_to:
            writer.write(self._connect_request(host))
            await reader.readuntil(b"\r\n\r\n")
        await writer.start_tls(self._trust, server_hostname=host)
        return reader, writer

    def head(self, method, path, fields="", host=HOST):
        port = self._tunnel_to or self._address[1]
        usual = f"Host: {host}:{port}\r\nUser-Agent: benchmark\r\nAccept: */*\r\nAuthorization: Bearer none"
        return f"{method} {path} HTTP/1.1\r\n{usual}\r\n{fields}\r\n".encode()

    def cpu_seconds(self):
        if not self._pid:
            return 0.0
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field="VmHWM"):
        """The most that was ever resident, unless another field is named."""
        return (
            int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[1])
            * 1024
            / 1e6
        )


@dataclass
class World:
    """Each way is a new process, so that its memory is its own."""

    folder: Path
    port: int

    @property
    def ca(self):
        return self.folder / "ca.pem"

    def _scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    @contextmanager
    def direct(self):
        yield Way(self.port, self.ca)

    @contextmanager
    def ours(self, names=()):
        hosts = [word for name in names for word in ("--add-host", f"{name}:{HOST}")]
        options = ["--upstream-ca", self.ca, "--allow", HOST, "--allow", "*.names.example", *hosts]
        with Serve(self._scratch(), *options) as serve:
            way = Way(serve.port, serve.ca, serve.process.pid, self.port)
            way.lines = serve.lines
            yield way

    @contextmanager
    def mitmdump(self, *options):
        folder, port = self._scratch(), _free_port()
        command = [Path(sys.executable).with_name("mitmdump"), "-q", "--listen-host", HOST, "-p", str(port)]
        command += [
            "--set",
            f"confdir={folder}",
            "--set",
            f"ssl_verify_upstream_trusted_ca={self.ca}",
            *options,
        ]
        with _running(command) as process:
            eventually(lambda: _listens(port))
            yield Way(port, folder / "mitmproxy-ca-cert.pem", process.pid, self.port)

    @contextmanager
    def nginx(self):
        folder, port = self._scratch(), _free_port()
        settings = _NGINX.format(origin=self.port, port=port, pem=self.folder / "server.pem")
        (folder / "nginx.conf").write_text(settings)
        with _running(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
            eventually(lambda: _listens(port))
            yield Way(port, self.ca, process.pid)


@contextmanager
def world(folder):
    make_certificates(folder, ["*.names.example"])
    command = [sys.executable, "-P", Path(__file__).with_name("origin.py"), folder / "server.pem"]
    with _running(command, stdout=subprocess.PIPE) as origin:
        yield World(folder, int(origin.stdout.readline()))


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def _free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
