"""The outside world for a run: one stand-in, under several names, that only the test's sidecar can reach."""

import json
import secrets
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import eventually
from tests.support.certificates import make_certificates

NAMES = ["api.example", "other.example", "api.shop.example", "api.openai.com", "api.anthropic.com"]
STAND_IN = Path(__file__).with_name("standin.py")


@dataclass
class World:
    folder: Path
    address: str
    ports: dict
    # The options that put a sidecar in this world. Its addresses are private, so a test adds --allow.
    options: list
    network: str | None = None

    def url(self, path="/", host="api.example", scheme="https"):
        port = self.ports[scheme]
        return f"{scheme}://{host}{'' if port in (80, 443) else f':{port}'}{path}"

    def serve(self, path, content):
        file = self.folder / "files" / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def seen(self):
        return [json.loads(line) for line in (self.folder / "seen.jsonl").read_text().splitlines()]

    def forget(self):
        (self.folder / "seen.jsonl").write_text("")


def _ports(folder):
    eventually((folder / "ports.json").exists)
    return json.loads((folder / "ports.json").read_text())


def _options(folder, address):
    # With every name mapped and only listed egress, the sidecar has no cause to ask a resolver.
    hosts = [word for name in NAMES for word in ("--add-host", f"{name}:{address}")]
    return ["--upstream-ca", str(folder / "ca.pem"), *hosts]


@contextmanager
def on_loopback(folder):
    make_certificates(folder, NAMES)
    process = subprocess.Popen([sys.executable, STAND_IN, folder, "127.0.0.1"])
    try:
        yield World(folder, "127.0.0.1", _ports(folder), _options(folder, "127.0.0.1"))
    finally:
        process.kill()
        process.wait()


@contextmanager
def in_container(folder, client, image):
    make_certificates(folder, NAMES)
    network = client.networks.create(f"shepdog-test-{secrets.token_hex(4)}", internal=True)
    container = client.containers.create(
        image,
        entrypoint=["python", "/standin.py", "/world", "0.0.0.0"],
        user="0",
        volumes=[f"{STAND_IN}:/standin.py:ro", f"{folder}:/world"],
        network=network.name,
        networking_config={network.name: client.api.create_endpoint_config(aliases=NAMES)},
    )
    try:
        container.start()
        ports = _ports(folder)
        container.reload()
        address = container.attrs["NetworkSettings"]["Networks"][network.name]["IPAddress"]
        # Here the names are aliases on the network, so the sidecar really looks them up.
        options = ["--upstream-ca", str(folder / "ca.pem"), "--network", network.name]
        yield World(folder, address, ports, options, network.name)
    finally:
        container.remove(force=True, v=True)
        network.remove()
