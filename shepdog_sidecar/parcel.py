"""What passes between the host and a run's Pod: frames of a kind, a 4-byte length and a payload."""

import shutil
import struct
import tarfile
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import IO

CHUNK_BYTES = 64 * 1024
# Each side says something this often, and takes a longer silence for a broken connection.
PULSE_SECONDS, SILENCE_SECONDS = 10.0, 60.0
# A Pod that has not heard from its command for this long ends the run, and itself.
LEASE_SECONDS = 300.0
# In the sidecar's environment: a command will bring this Pod its inputs, and take the record.
ATTENDED = "SHEPDOG_ATTENDED"
# In the sidecar's environment. They are equal in a Pod that has its node's own network.
POD_ADDRESS, NODE_ADDRESS = "SHEPDOG_POD_ADDRESS", "SHEPDOG_NODE_ADDRESS"

_HEAD = struct.Struct("!cI")


class Kind(Enum):
    PULSE = b"."
    # A piece of an archive: the inputs one way, the record the other.
    DATA = b"D"
    # From the Pod.
    WANTS_INPUTS = b"W"
    STDOUT = b"O"
    STDERR = b"E"
    # The record is whole. The payload is JSON: the evaluator's `code`, and whether the Pod was `disturbed`.
    ENDED = b"X"
    # From the host. The payload of the first is the run's id.
    START = b"G"
    STOP = b"S"
    RECEIVED = b"R"


def frame(kind: Kind, payload: bytes = b"") -> bytes:
    return _HEAD.pack(kind.value, len(payload)) + payload


class Frames:
    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Kind, bytes]]:
        """Raises ValueError for bytes that are no frame."""
        self._held += data
        while len(self._held) >= _HEAD.size:
            kind, size = _HEAD.unpack_from(self._held)
            if size > CHUNK_BYTES:
                raise ValueError("a frame is too long")
            if len(self._held) < (end := _HEAD.size + size):
                return
            payload = bytes(self._held[_HEAD.size : end])
            del self._held[:end]
            yield Kind(kind), payload


def pack(root: Path, parts: Iterable[Path], into: IO[bytes]) -> Iterator[bytes]:
    """The frames of an archive of those parts that exist. `into` is scratch room."""
    with tarfile.open(fileobj=into, mode="w:gz", compresslevel=1) as archive:
        for part in filter(Path.exists, parts):
            archive.add(part, str(part.relative_to(root)))
    into.seek(0)
    while chunk := into.read(CHUNK_BYTES):
        yield frame(Kind.DATA, chunk)


def unpack(packed: IO[bytes], places: dict[PurePosixPath, Path]) -> None:
    """Put each of these parts of the archive in its place. Only plain files are taken, and only there."""
    packed.seek(0)
    with tarfile.open(fileobj=packed, mode="r:gz") as archive:
        for entry in archive:
            name = PurePosixPath(entry.name)
            part = next(filter(name.is_relative_to, places), None)
            if part and entry.isfile() and ".." not in name.parts and (content := archive.extractfile(entry)):
                target = places[part] / name.relative_to(part)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
