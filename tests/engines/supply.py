"""Giving our images to an engine that has no route out: by sending them, or from a mirror of the rig's."""

from shepdog_sidecar.runtime.docker import images
from shepdog_sidecar.runtime.docker.archives import pack
from tests.engines import downloads
from tests.engines.box import OWN_ADDRESS

_PORT = 8080
MIRROR = f"http://{OWN_ADDRESS}:{_PORT}"
# A base image whose apt knows only that mirror.
BASE = "mirrored-base"


def send(machine, client, *names):
    api = machine.api
    saved = api.get(f"{api.base_url}/images/get", params={"names": names}, stream=True, timeout=None)
    said = [*client.api.load_image(saved.iter_content(1 << 20))]
    assert "errorDetail" not in said[-1], said[-1]


def open_mirror(engine, machine):
    if engine.has_mirror:
        return
    base = images.base_image(machine, print)
    files = downloads.mirror(machine.images.get(base).id)
    engine.box.serve(_PORT, "-m", "http.server", "-b", OWN_ADDRESS, "-d", files, _PORT)
    send(machine, engine.client, base)
    source = f"deb [trusted=yes] {MIRROR}/debian ./"
    text = f"FROM {base}\nRUN rm -f /etc/apt/sources.list.d/* && echo '{source}' > /etc/apt/sources.list"
    context = pack({"Dockerfile": text.encode()})
    engine.client.images.build(fileobj=context, custom_context=True, tag=BASE, forcerm=True)
    engine.has_mirror = True


def build_images(engine, machine):
    open_mirror(engine, machine)
    variables = {
        "SHEPDOG_BASE_IMAGE": BASE,
        "PIP_INDEX_URL": f"{MIRROR}/simple",
        "PIP_TRUSTED_HOST": OWN_ADDRESS,
        # Nothing listens there, so the build fails if it is given this.
        "http_proxy": "http://127.0.0.1:9",
    }
    done = engine.cli(engine.near, "build", "--demo", env=variables)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("This happens once") == 2
