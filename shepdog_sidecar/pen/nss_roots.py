"""Roots for NSS, which is where Chromium looks on Linux.

Its database lies in each user's home, and its headless shell reads no policy. But every build loads
`libnssckbi.so`, whoever runs it, so that file is covered with a module of ours that holds the bundle.
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator

# For a module that needs no C library. The sidecar's Dockerfile spells the same ones.
COMPILER_FLAGS = ("-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector")
IN_IMAGE = "/opt/nss_roots.so"
_MARK = b"shepdog-nss-table"
_TABLE_BYTES = 512 * 1024
_ENTRY = struct.Struct("LLL")
_END = _ENTRY.pack(0, 0, 0)

# PKCS #11's attributes, then NSS's own.
_CLASS, _TOKEN, _PRIVATE, _LABEL, _VALUE = 0, 1, 2, 3, 0x11
_CERTIFICATE_TYPE, _ISSUER, _SERIAL, _SUBJECT, _ID = 0x80, 0x81, 0x82, 0x101, 0x102
_FOR_SERVERS, _FOR_CLIENTS, _FOR_CODE, _FOR_MAIL = range(0xCE536358, 0xCE53635C)
_STEP_UP, _SHA1 = 0xCE536360, 0xCE5363B4
_CERTIFICATE, _X509, _TRUST, _TRUSTED_CA, _MUST_VERIFY = (
    struct.pack("L", each) for each in (1, 0, 0xCE534353, 0xCE534352, 0xCE534353)
)


def filled(module: bytes, certificates: Iterable[bytes]) -> bytes:
    """The built module, trusting these DER certificates: the first ones, if there are over 200 or so."""
    table = bytearray()
    for der in certificates:
        objects = b"".join(map(_packed, _objects(der)))
        if len(table) + len(objects) + len(_END) > _TABLE_BYTES:
            break
        table += objects
    start = module.index(_MARK)
    return module[:start] + table.ljust(_TABLE_BYTES, b"\0") + module[start + _TABLE_BYTES :]


def _objects(der: bytes) -> list[dict[int, bytes]]:
    # NSS compares names byte for byte, so they are cut out as they stand. Version 1 has no version field.
    parts = [each for each in _inside(next(_inside(der))) if each[0] != 0xA0]
    serial, _, issuer, _, subject = parts[:5]
    digest = hashlib.sha1(der).digest()
    both = {_TOKEN: b"\1", _PRIVATE: b"\0", _LABEL: digest.hex().encode(), _ISSUER: issuer, _SERIAL: serial}
    uses = {_FOR_SERVERS: _TRUSTED_CA, **dict.fromkeys((_FOR_CLIENTS, _FOR_CODE, _FOR_MAIL), _MUST_VERIFY)}
    return [
        {_CLASS: _CERTIFICATE, **both, _CERTIFICATE_TYPE: _X509, _SUBJECT: subject, _ID: digest, _VALUE: der},
        {_CLASS: _TRUST, **both, **uses, _STEP_UP: b"\0", _SHA1: digest},
    ]


def _inside(sequence: bytes) -> Iterator[bytes]:
    start, end = _bounds(sequence, 0)
    while start < end:
        stop = _bounds(sequence, start)[1]
        yield sequence[start:stop]
        start = stop


def _bounds(der: bytes, at: int) -> tuple[int, int]:
    """Where the content of the element at this place starts and ends."""
    size = der[at + 1]
    start = at + 2 + (size - 0x80 if size > 0x7F else 0)
    return start, start + (int.from_bytes(der[at + 2 : start]) if size > 0x7F else size)


def _packed(attributes: dict[int, bytes]) -> bytes:
    entries = []
    for kind, value in attributes.items():
        aligned = value + bytes(-len(value) % 8)
        entries.append(_ENTRY.pack(_ENTRY.size + len(aligned), kind, len(value)) + aligned)
    return b"".join(entries) + _END
