"""How the agent comes to trust the run's CA: by variables, and by files laid over its own stores."""

import hashlib
import re
import ssl
import struct

CA = "/.shepdog/ca.pem"
BUNDLE = "/.shepdog/bundle.pem"
CA_NAME = "shepdog-sidecar CA"
# OpenSSL looks a CA up in a folder by the hash of its name, which is the same in each run.
HASHED_NAME = "ca264355.0"

JAVA_STORE = "cacerts"
NSS_STORE = "libnssckbi.so"
_ANYWHERE = ".*"
_JAVA_FOLDERS = ".*/(security|java)"
# Each store's name, and the folders in which a file of that name is one.
_STORES = {
    "ca-certificates.crt": _ANYWHERE,
    "ca-bundle.crt": _ANYWHERE,
    "ca-bundle.pem": _ANYWHERE,
    "ca-bundle.trust.crt": _ANYWHERE,
    "curl-ca-bundle.crt": _ANYWHERE,
    "tls-ca-bundle.pem": _ANYWHERE,
    "cacert.pem": _ANYWHERE,
    "cacerts.txt": _ANYWHERE,
    # Servers call their own certificate cert.pem too, and keep it in folders such as /app/ssl.
    "cert.pem": r"/etc/pki/tls|(/etc|/usr/lib|/usr/local|/usr/local/etc)/(open|libre)?ssl[-@.\d]*",
    "roots.pem": ".*/grpc[^/]*(/.*)?",
    JAVA_STORE: _JAVA_FOLDERS,
    # Where this one exists, Java reads it and not cacerts.
    "jssecacerts": _JAVA_FOLDERS,
    NSS_STORE: _ANYWHERE,
}
STORE_NAMES = tuple(_STORES)
# Some clients read a folder and no bundle. A system's store tells which folders that system has.
_CA_FOLDERS = {
    "/etc/ssl/certs/ca-certificates.crt": ["/etc/ssl/certs"],
    # The second is for p11-kit, which Red Hat's GnuTLS and NSS ask.
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem": [
        "/etc/pki/tls/certs",
        "/etc/pki/ca-trust/source/anchors",
    ],
}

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
    # The CA alone would leave Node unable to verify a --passthrough host under --upstream-ca.
    "NODE_EXTRA_CA_CERTS",
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ftp_proxy")


def environment() -> dict[str, str]:
    # A proxy named by the image or by Docker's own configuration cannot be reached from the pen.
    blank = {spelling: "" for name in _PROXY_VARIABLES for spelling in (name, name.upper())}
    return {**dict.fromkeys(_BUNDLE_VARIABLES, BUNDLE), **blank}


def stores(found: bytes) -> dict[str, str]:
    """From the launcher's `--find`: each store's real path, and the file in `trust/` that covers it."""
    paths = found.decode(errors="surrogateescape").split("\0")
    covers: dict[str, str] = {}
    for path, real in zip(paths[::2], paths[1::2], strict=False):
        folder, _, name = path.rpartition("/")
        if name == NSS_STORE:
            # Red Hat's is a link to p11-kit, which other programs need too, and which reads the anchors.
            covers |= {real: NSS_STORE} if real.endswith(f"/{NSS_STORE}") else {}
        elif name in _STORES and re.fullmatch(_STORES[name], folder):
            covers[real] = JAVA_STORE if name.endswith(JAVA_STORE) else "bundle.pem"
            covers |= {f"{each}/{HASHED_NAME}": "ca.pem" for each in _CA_FOLDERS.get(path, ())}
    return dict(sorted(covers.items()))


def certificates(bundle: str) -> list[bytes]:
    return list(map(ssl.PEM_cert_to_DER_cert, re.findall(f"{ssl.PEM_HEADER}[^-]*{ssl.PEM_FOOTER}", bundle)))


def java_store(roots: list[bytes]) -> bytes:
    """The certificates as a JKS file. Every Java opens one, with its usual password or with none."""
    store = struct.pack("!III", 0xFEEDFEED, 2, len(roots))
    for number, der in enumerate(roots):
        alias = f"root-{number}".encode()
        store += struct.pack(f"!IH{len(alias)}sQH5sI", 2, len(alias), alias, 0, 5, b"X.509", len(der)) + der
    return store + hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + store).digest()
