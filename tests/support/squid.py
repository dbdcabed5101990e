"""Debian's Squid on loopback, set up as a company would: with a password, and names that only it knows."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import eventually

USER, PASSWORD = "ada", "p@ss:w/rd+9f3k1"
LOGIN = {"SHEPDOG_PROXY_AUTH": f"{USER}:{PASSWORD}"}
# glibc then asks no name server, so on our side a name that is not in /etc/hosts cannot be resolved.
NO_DNS = {"RES_OPTIONS": "attempts:0"}

_CONFIGURATION = """\
http_port 127.0.0.1:{plain}
https_port 127.0.0.1:{tls} tls-cert={folder}/server.pem
http_port 127.0.0.1:{inspecting} ssl-bump tls-cert={folder}/company.pem
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
tls_outgoing_options cafile={folder}/ca.pem
acl first_step at_step SslBump1
ssl_bump stare first_step
ssl_bump bump all

auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/passwords
auth_param basic children 1
acl staff proxy_auth REQUIRED
acl known dstdomain -n {names}
acl no_tunnels dstdomain -n web.example
http_access deny !staff
http_access deny CONNECT no_tunnels
http_access allow known
http_access deny all

hosts_file {folder}/hosts
dns_nameservers 127.0.0.1
visible_hostname squid.example
pinger_enable off
cache deny all
cache_mem 0
pid_filename none
netdb_filename none
logformat short %rm %ru %un
access_log stdio:{folder}/access.log short
cache_log {folder}/cache.log
"""


@dataclass
class Squid:
    folder: Path
    ports: dict

    def url(self, kind="plain"):
        return f"{'https' if kind == 'tls' else 'http'}://127.0.0.1:{self.ports[kind]}"

    @property
    def company_ca(self):
        """It signs the certificates of the port that inspects TLS."""
        return self.folder / "company.pem"

    def log(self):
        return (self.folder / "access.log").read_text()


@contextlib.contextmanager
def running_squid(certificates, names):
    """Each name leads to loopback. web.example is like a port 80: it allows no CONNECT."""
    if not (program := shutil.which("squid", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("squid-openssl is not installed")
    # Started as root, Squid becomes a user who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as reserved:
        folder = Path(name)
        ports = {kind: _reserve_port(reserved) for kind in ("plain", "tls", "inspecting")}
        _lay_out(folder, certificates, [*names, "web.example"], ports)
        command = [program, "-N", "-n", f"test{ports['plain']}", "-f", folder / "squid.conf"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: process.poll() is not None or all(map(_listens, ports.values())))
                assert process.poll() is None, (folder / "cache.log").read_text()
                yield Squid(folder, ports)
            finally:
                process.kill()
                for segment in Path("/dev/shm").glob(f"test{ports['plain']}-*"):
                    segment.unlink()


def _lay_out(folder, certificates, names, ports):
    for each in ("ca.pem", "server.pem"):
        shutil.copy(certificates / each, folder)
    company = ["-subj", "/CN=company CA", "-addext", "keyUsage=critical,keyCertSign", "-days", "2"]
    pair = _openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "-", *company)
    (folder / "company.pem").write_text(pair)
    (folder / "passwords").write_text(f"{USER}:{_openssl('passwd', '-apr1', PASSWORD)}")
    (folder / "hosts").write_text(f"127.0.0.1 {' '.join(names)}\n")
    (folder / "squid.conf").write_text(_CONFIGURATION.format(folder=folder, names=" ".join(names), **ports))
    for each in (folder, *folder.iterdir()):
        each.chmod(0o777)


def _openssl(*arguments):
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True, text=True).stdout


def _reserve_port(reserved):
    """Squid cannot be given port 0. Bound and not listening, a port is kept from others and open to it."""
    holder = reserved.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
