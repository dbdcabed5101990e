"""Where images keep their stores, tried with a static Go binary in images with no shell."""

import base64
import json
import subprocess

import pytest

from shepdog_sidecar.pen.trust import BUNDLE, CA, HASHED_NAME, certificates, java_store
from tests.trust import published
from tests.trust.builds import Link, with_files
from tests.trust.runs import answered, run_image

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

OWN = "the image's own\n"
EXTRACTED = "/etc/pki/ca-trust/extracted"
ALPINE = {
    "/etc/ssl/certs/ca-certificates.crt": OWN,
    "/etc/ssl/cert.pem": Link("certs/ca-certificates.crt"),
    "/etc/ssl1.1/cert.pem": Link("/etc/ssl/cert.pem"),
}
RED_HAT = {
    f"{EXTRACTED}/pem/tls-ca-bundle.pem": OWN,
    f"{EXTRACTED}/openssl/ca-bundle.trust.crt": OWN,
    "/etc/pki/tls/cert.pem": Link(f"{EXTRACTED}/pem/tls-ca-bundle.pem"),
    "/etc/pki/tls/certs/ca-bundle.crt": Link(f"{EXTRACTED}/pem/tls-ca-bundle.pem"),
    "/etc/pki/tls/certs/ca-bundle.trust.crt": Link(f"{EXTRACTED}/openssl/ca-bundle.trust.crt"),
}
RED_HAT_JAVA = {
    f"{EXTRACTED}/java/cacerts": OWN,
    "/etc/pki/java/cacerts": Link(f"{EXTRACTED}/java/cacerts"),
    "/opt/java/lib/security/jssecacerts": OWN,
}
VENDORED = dict.fromkeys(
    [
        "/app/vendor/some sdk/$data/cacert.pem",
        "/app/lib/grpc/_cython/_credentials/roots.pem",
        "/opt/conda/ssl/cacert.pem",
        "/volume/venv/certifi/cacert.pem",
    ],
    OWN,
) | {"/opt/conda/ssl/cert.pem": Link("cacert.pem")}
NOT_STORES = dict.fromkeys(
    ["/app/cert.pem", "/app/ssl/cert.pem", "/etc/nginx/tls/cert.pem", "/app/roots.pem", "/app/cacerts"], OWN
)


def run_go(image, world, folder, paths=(), options=()):
    """The run, and what the agent found in these files."""
    run = run_image(image, world, folder, *options, "--", "https://api.example", CA, BUNDLE, *paths)
    return run, {path: base64.b64decode(content or "") for path, content in run.said["files"].items()}


def assert_as_published(run):
    works = {mode: run.said[mode] == "ok" for mode in ("usual", "bare")}
    assert works == published.table()["Go, static, in an image with no shell"], run.said["bare"]
    assert sorted(answered(run)) == ["/bare", "/usual"]


def test_an_image_with_no_store_is_served_by_the_variables_alone(go_image, docker_world, tmp_path):
    run, _ = run_go(go_image, docker_world, tmp_path)
    assert (run.said["usual"], answered(run)) == ("ok", ["/usual"])
    assert "unknown authority" in run.said["bare"]


def test_the_red_hat_layout(client, go_image, docker_world, tmp_path):
    layout = RED_HAT | RED_HAT_JAVA | {"/etc/ssl/certs": Link("../pki/tls/certs")}
    added = [f"/etc/ssl/certs/{HASHED_NAME}", f"/etc/pki/ca-trust/source/anchors/{HASHED_NAME}"]
    image, options = with_files(client, go_image, layout), ["--user", "1001", "--read-only"]
    run, files = run_go(image, docker_world, tmp_path, [*RED_HAT, *RED_HAT_JAVA, *added], options)
    assert_as_published(run)
    assert [path for path in RED_HAT if files[path] != files[BUNDLE]] == []
    assert [
        path for path in RED_HAT_JAVA if files[path] != java_store(certificates(files[BUNDLE].decode()))
    ] == []
    assert [path for path in added if files[path] != files[CA]] == []


@pytest.fixture(scope="module")
def alpine_image(client, go_image):
    """With an application in it."""
    files = ALPINE | VENDORED | NOT_STORES | {"/mounted/certifi/cacert.pem": OWN}
    name = with_files(client, go_image, files, "VOLUME /volume\n")
    return name, client.images.get(name).id


@pytest.fixture(scope="module")
def alpine(alpine_image, _docker_world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (mounted := folder / "mounted").mkdir()
    (mounted / "cacert.pem").write_text(OWN)
    paths = [*ALPINE, *VENDORED, *NOT_STORES, f"/etc/ssl/certs/{HASHED_NAME}", "/mounted/cacert.pem"]
    return run_go(alpine_image[0], _docker_world, folder, paths, ["-v", f"{mounted}:/mounted"])


def test_the_alpine_layout(alpine):
    run, files = alpine
    assert_as_published(run)
    assert [path for path in ALPINE if files[path] != files[BUNDLE]] == []


@pytest.mark.parametrize("path", VENDORED)
def test_a_vendored_store_is_covered(alpine, path):
    _, files = alpine
    assert files[path] == files[BUNDLE]
    assert files[path].startswith(files[CA])


@pytest.mark.parametrize("path", NOT_STORES)
def test_an_applications_own_file_is_left_alone(alpine, path):
    assert alpine[1][path] == OWN.encode()


def test_a_mount_is_left_alone_and_nothing_is_made_in_it(alpine):
    run, files = alpine
    assert files["/mounted/cacert.pem"] == OWN.encode()
    assert [path.name for path in (run.folder.parents[1] / "mounted").iterdir()] == ["cacert.pem"]


def test_openssl_finds_the_ca_by_its_hashed_name(alpine):
    _, files = alpine
    assert files[f"/etc/ssl/certs/{HASHED_NAME}"] == files[CA]
    done = subprocess.run(["openssl", "x509", "-noout", "-hash"], input=files[CA], capture_output=True)
    assert f"{done.stdout.decode().strip()}.0" == HASHED_NAME


@pytest.mark.usefixtures("alpine")
def test_the_image_is_not_altered(client, alpine_image):
    name, id_before = alpine_image
    assert client.images.get(name).id == id_before
    container = client.containers.run(name, ["none:", *ALPINE], network_mode="none", detach=True)
    try:
        assert container.wait(timeout=60)["StatusCode"] == 0
        output = container.logs(stderr=False)
    finally:
        # `remove=True` would leave the image's volume behind.
        container.remove(v=True, force=True)
    assert set(json.loads(output)["files"].values()) == {base64.b64encode(OWN.encode()).decode()}
