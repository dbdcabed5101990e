"""Ed25519 signatures on seals."""

from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.text import read_text

_MAX_KEY_BYTES = 64 * 1024


def read_key(path: Path) -> str:
    return read_text(path, _MAX_KEY_BYTES)


def signer(pem: str, origin: str) -> Callable[[bytes], bytes]:
    try:
        key = load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(
            f"{origin} is not an unencrypted Ed25519 private key in PEM",
            "Make one with: openssl genpkey -algorithm ed25519 -out key.pem",
        )
    return key.sign


def checker(path: Path) -> Callable[[bytes, bytes], bool]:
    try:
        key = load_pem_public_key(read_key(path).encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(
            f"{path} is not an Ed25519 public key in PEM",
            "Derive it with: openssl pkey -in key.pem -pubout -out key.pub",
        )

    def check(signature: bytes, message: bytes) -> bool:
        try:
            key.verify(signature, message)
        except InvalidSignature:
            return False
        return True

    return check
