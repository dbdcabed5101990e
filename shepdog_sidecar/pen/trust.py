"""How the agent comes to trust the run's CA: by variables, and by files laid over its own stores."""

import hashlib
import re
import ssl
import struct

CA = "/.shepdog/ca.pem"
BUNDLE = "/.shepdog/bundle.pem"
CA_NAME = "shepdog-sidecar CA"
# OpenSSL looks a CA up in this folder by the hash of its name, which is the same in each run.
HASHED_FOLDER = "/etc/ssl/certs"
HASHED_NAME = "ca264355.0"

JAVA_STORE = "cacerts"
STORE_NAMES = (
    "ca-certificates.crt",
    "ca-bundle.crt",
    "ca-bundle.pem",
    "tls-ca-bundle.pem",
    "cacert.pem",
    "cacerts.txt",
    "cert.pem",
    JAVA_STORE,
)

_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "NIX_SSL_CERT_FILE",
    "DENO_CERT",
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ftp_proxy")


def environment() -> dict[str, str]:
    # A proxy named by the image or by Docker's own configuration cannot be reached from the pen.
    blank = {spelling: "" for name in _PROXY_VARIABLES for spelling in (name, name.upper())}
    return {**dict.fromkeys(_BUNDLE_VARIABLES, BUNDLE), "NODE_EXTRA_CA_CERTS": CA, **blank}


def stores(found: bytes) -> dict[str, str]:
    """From the launcher's `--find`: each store's real path, and the file in `trust/` that covers it."""
    paths = found.decode(errors="surrogateescape").split("\0")
    covers = {}
    for path, real in zip(paths[::2], paths[1::2], strict=False):
        folder, _, name = path.rpartition("/")
        # Servers call their own certificate cert.pem too.
        if name == "cert.pem" and not re.search(r"/(ssl|tls|openssl[^/]*|libressl)$", folder):
            continue
        if name == JAVA_STORE and not folder.endswith(("/security", "/java")):
            continue
        covers[real] = JAVA_STORE if name == JAVA_STORE else "bundle.pem"
        if path == f"{HASHED_FOLDER}/ca-certificates.crt":
            covers[f"{HASHED_FOLDER}/{HASHED_NAME}"] = "ca.pem"
    return dict(sorted(covers.items()))


def java_store(bundle: str) -> bytes:
    """The bundle as a JKS file. Every Java opens one, with its usual password or with none."""
    certificates = re.findall(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", bundle, re.DOTALL)
    store = struct.pack("!III", 0xFEEDFEED, 2, len(certificates))
    for number, pem in enumerate(certificates):
        alias, der = f"root-{number}".encode(), ssl.PEM_cert_to_DER_cert(pem)
        store += struct.pack(f"!IH{len(alias)}sQH5sI", 2, len(alias), alias, 0, 5, b"X.509", len(der)) + der
    return store + hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + store).digest()
