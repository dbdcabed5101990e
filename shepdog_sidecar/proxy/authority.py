"""The CA, and the TLS contexts on both sides of the proxy."""

import contextlib
import datetime
import os
import ssl
from collections.abc import Iterator
from functools import cached_property, lru_cache

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from shepdog_sidecar.pen.trust import CA_NAME
from shepdog_sidecar.policy.names import as_address

_PEM = serialization.Encoding.PEM
_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, CA_NAME)])
_CA_DAYS = 3650
# Some clients refuse a server's certificate that lasts over 398 days.
_LEAF_DAYS = 390


class Authority:
    """Keys are P-256: every current client takes it, and RSA would add a tenth of a second to a run."""

    def __init__(self, saved: bytes | None = None) -> None:
        if saved:
            key = serialization.load_pem_private_key(saved, None)
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError("not a key that we made")
            self._key, self._certificate = key, x509.load_pem_x509_certificate(saved)
        else:
            self._key = ec.generate_private_key(ec.SECP256R1())
            self._certificate = (
                self._builder(_NAME, self._key, _CA_DAYS)
                .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
                .add_extension(_usage(signs_certificates=True), critical=True)
                .sign(self._key, hashes.SHA256())
            )
        self._leaf_key = ec.generate_private_key(ec.SECP256R1())
        self.context = lru_cache(maxsize=512)(self._context)

    @property
    def certificate_pem(self) -> str:
        return self._certificate.public_bytes(_PEM).decode()

    def save(self) -> bytes:
        return _key_pem(self._key) + self.certificate_pem.encode()

    def _context(self, host: str, alpn: str | None) -> ssl.SSLContext:
        address = as_address(host)
        name = x509.IPAddress(address) if address else x509.DNSName(host)
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host[-64:])])
        leaf = (
            self._builder(subject, self._leaf_key, _LEAF_DAYS)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_usage(signs_certificates=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if alpn:
            context.set_alpn_protocols([alpn])
        with _piped(leaf.public_bytes(_PEM)) as certificate, _piped(_key_pem(self._leaf_key)) as key:
            context.load_cert_chain(certificate, key)
        return context

    def _builder(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
    ) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.UTC)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        # Python 3.13's strict checks want both key identifiers.
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(_NAME)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(issuer, critical=False)
        )


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


@contextlib.contextmanager
def _piped(content: bytes) -> Iterator[str]:
    """The ssl module loads keys only from paths. A pipe's keeps them off the disk, which may be full."""
    source, sink = os.pipe()
    with open(source, "rb"):
        with open(sink, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{source}"


def _usage(signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )


class UpstreamTrust:
    """The roots that real servers are verified against: the public ones, the system's and the user's."""

    def __init__(self, extra_pem: str) -> None:
        self._extra = extra_pem
        self.context = lru_cache(maxsize=16)(self._context)

    @cached_property
    def pem(self) -> str:
        return f"{certifi.contents()}\n{self._extra}"

    def _context(self, alpn: tuple[str, ...]) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # A write in the middle of a renegotiation would fail.
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=self.pem)
        context.set_default_verify_paths()
        if alpn:
            context.set_alpn_protocols(alpn)
        return context
