"""A private CA for stand-ins, made with openssl so that it owes nothing to the code under test."""

import subprocess

_NEW = [
    "openssl",
    "req",
    "-x509",
    "-newkey",
    "ec",
    "-pkeyopt",
    "ec_paramgen_curve:P-256",
    "-nodes",
    "-days",
    "2",
]


def make_certificates(folder, names):
    """Write ca.pem, and server.pem (key and certificate) for these names and for 127.0.0.1."""

    def openssl(*arguments):
        subprocess.run([*_NEW, *arguments], cwd=folder, check=True, capture_output=True)

    signs = ["-addext", "keyUsage=critical,keyCertSign"]
    openssl("-subj", "/CN=stand-in CA", "-keyout", "ca.key", "-out", "ca.pem", *signs)
    alternatives = ",".join(["IP:127.0.0.1", *(f"DNS:{name}" for name in names)])
    serves = ["-addext", f"subjectAltName={alternatives}", "-addext", "basicConstraints=CA:FALSE"]
    issuer = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    openssl("-subj", "/CN=stand-in", "-keyout", "server.key", "-out", "server.crt", *issuer, *serves)
    (folder / "server.pem").write_text(
        (folder / "server.key").read_text() + (folder / "server.crt").read_text()
    )
