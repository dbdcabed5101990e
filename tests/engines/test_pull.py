"""Pulling from a real registry on the box's loopback."""

import pytest

from shepdog_sidecar.runtime.docker.archives import pack
from tests.engines.box import REGISTRY

pytestmark = pytest.mark.on("boxed")

LIMITED = "127.0.0.1:5001"
# A scripted registry, which answers as one does to a client that has pulled too much.
RATE_LIMIT = """
import http.server

class Handler(http.server.BaseHTTPRequestHandler):
    def handle(self):
        # An engine tries TLS first, and falls back when that is answered in HTTP.
        if self.rfile.peek()[0] == 0x16:
            self.wfile.write(b"HTTP/1.0 400 Bad Request\\r\\n\\r\\n")
        else:
            super().handle()

    def do_GET(self):
        body = b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "pull rate limit"}]}'
        self.send_response(200 if self.path == "/v2/" else 429)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.send_header("Retry-After", 0)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))
    do_HEAD = do_GET

http.server.ThreadingHTTPServer(("127.0.0.1", 5001), Handler).serve_forever()
"""


def test_an_absent_image_is_pulled(engine):
    name, images = f"{REGISTRY}/greeter:1", engine.client.images
    dockerfile = b'FROM scratch\nADD busybox.tar /\nCMD ["/busybox", "echo", "hello"]'
    engine.box.run("tar", "-C", "/usr/bin", "-cf", engine.near / "busybox.tar", "busybox")
    files = {"Dockerfile": dockerfile, "busybox.tar": (engine.near / "busybox.tar").read_bytes()}
    images.build(fileobj=pack(files), custom_context=True, tag=name, forcerm=True)
    assert "error" not in images.push(name)
    images.remove(name, force=True)

    folder = engine.folder(is_shared=True)
    done = engine.cli(folder, "run", "--image", name, "--network", "none")
    assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr
    assert done.stderr.startswith(f"Pulling {name}\nPulled {name} (")

    done = engine.cli(folder, "run", "--image", f"{REGISTRY}/greeter:2")
    assert done.returncode == 4
    assert f"no image {REGISTRY}/greeter:2, and cannot pull it" in done.stderr
    assert done.stderr.endswith("Check its name and tag, or build it.\n")


@pytest.mark.last
def test_clean_removes_our_images_and_a_rate_limit_on_the_base_is_named(engine):
    folder = engine.folder(is_shared=True)
    done = engine.cli(folder, "clean", "--images")
    assert done.returncode == 0, done.stderr
    assert not [tag for each in engine.client.images.list() for tag in each.tags if "shepdog-sidecar" in tag]

    engine.box.serve(5001, "-c", RATE_LIMIT)
    # With this PATH there is no mmdebstrap to fall back on.
    done = engine.cli(folder, "build", env={"SHEPDOG_BASE_IMAGE": f"{LIMITED}/debian", "PATH": folder})
    assert done.returncode == 4
    assert "`docker login` for a higher limit" in done.stderr
    assert "mmdebstrap" not in done.stderr


@pytest.mark.on("docker-26")
def test_build_pushes_the_sidecars_image(engine):
    name = f"{REGISTRY}/team/sidecar:1"
    done = engine.cli(engine.near, "build", "--tag", name, "--push")
    assert (done.returncode, done.stdout) == (0, f"{name}\n"), done.stderr
    tags = engine.box.run("busybox", "wget", "-qO-", f"http://{REGISTRY}/v2/team/sidecar/tags/list")
    assert '"tags":["1"]' in tags
    done = engine.cli(engine.near, "build", "--tag", "127.0.0.1:9/sidecar", "--push")
    assert done.returncode == 4
    assert "Cannot publish 127.0.0.1:9/sidecar:latest" in done.stderr
