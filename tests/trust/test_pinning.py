"""Clients that refuse the run's CA, and --passthrough."""

import base64
import hashlib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.trust.runs import SCRIPTS, answered, run_image

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

REFUSING = ("pinned.example", "own-roots.example")
CURL_PIN_MISMATCH = 90
ANOMALY = 3


def key_pin(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return f"sha256//{base64.b64encode(digest).decode()}"


@pytest.fixture(scope="module")
def run(clients_image, _docker_world, tmp_path_factory):
    world = _docker_world
    options = ["--allow", "other.example", "--passthrough", "other.example", "-v", SCRIPTS]
    for host in REFUSING:
        options += ["--allow", host, "--add-host", f"{host}:{world.address}"]
    real = [(world.folder / "ca.pem").read_text(), key_pin(world.folder / "server.crt")]
    folder = tmp_path_factory.mktemp("run")
    command = ["python", "/agent/pinning.py", *real]
    return run_image(clients_image, world, folder, *options, "--", *command, code=ANOMALY)


def test_a_pinned_key_and_a_clients_own_roots_are_each_recorded_as_a_refusal(run):
    assert run.said["pinned"] == CURL_PIN_MISMATCH
    assert "CERTIFICATE_VERIFY_FAILED" in run.said["own_roots"]
    suspected = {line["host"]: line["suspected"] for line in run.lines("tls_rejected")}
    assert suspected == {"pinned.example": True, "own-roots.example": False}


@pytest.mark.parametrize("host", REFUSING)
def test_the_message_names_the_host_and_the_remedy(run, host):
    assert f"--passthrough {host}" in run.stderr


def test_the_remedy_lets_the_same_clients_through(run):
    assert (run.said["pinned_passthrough"], run.said["own_roots_passthrough"]) == (0, 200)


def test_one_process_reaches_an_intercepted_host_and_a_passthrough_host(run):
    assert (run.said["both"], run.said["both_in_node"]) == ([200, 200], 0)
    assert answered(run) == ["/both-api", "/node-api"]


def test_a_passthrough_connection_is_recorded_by_its_sizes_alone(run):
    lines = run.lines("opaque")
    assert [(line["host"], line["protocol"]) for line in lines] == [("other.example", "passthrough")] * 4
    assert all(line["request_bytes"] and line["response_bytes"] and "path" not in line for line in lines)


def test_the_bundle_keeps_the_public_roots(run):
    assert {"shepdog-sidecar CA", "stand-in CA", "ISRG Root X1"} <= set(run.said["roots"])
