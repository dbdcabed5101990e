"""`pod.courier STDOUT-BYTES STDERR-BYTES`: the Pod's end of the host's connection, on stdin and stdout.

It keeps nothing but in files, so after a break the host starts another, and says how much output it has.
"""

import fcntl
import os
import select
import sys
import tempfile
import time
from pathlib import Path, PurePosixPath
from typing import IO

from shepdog_sidecar import parcel
from shepdog_sidecar.parcel import Kind
from shepdog_sidecar.roles.pod import marks
from shepdog_sidecar.roles.pod.marks import PLACES
from shepdog_sidecar.settings import Settings

_TICK_SECONDS = 0.05


def main(arguments: list[str]) -> int:
    sent = dict(zip((Kind.STDOUT, Kind.STDERR), map(int, arguments), strict=True))
    frames, has_sent_record = parcel.Frames(), False
    heard = pulsed = time.monotonic()
    _send(parcel.frame(Kind.PULSE if marks.DELIVERED.exists() or marks.ENDED.exists() else Kind.WANTS_INPUTS))
    with tempfile.TemporaryFile(dir=PLACES.control) as inputs:
        while not marks.RECEIVED.exists():
            if select.select([0], [], [], _TICK_SECONDS)[0]:
                if not (data := os.read(0, parcel.CHUNK_BYTES)):
                    break
                heard = time.monotonic()
                marks.LEASE.touch()
                for kind, payload in frames.feed(data):
                    _obey(kind, payload, inputs)
            elif time.monotonic() - heard > parcel.SILENCE_SECONDS:
                break
            has_ended = marks.ENDED.exists()
            sent[Kind.STDOUT] = _pass_on(Kind.STDOUT, marks.STDOUT, sent[Kind.STDOUT])
            sent[Kind.STDERR] = _pass_on(Kind.STDERR, marks.STDERR, sent[Kind.STDERR])
            if has_ended and not has_sent_record:
                _send_record()
                has_sent_record, heard = True, time.monotonic()
            if time.monotonic() - pulsed > parcel.PULSE_SECONDS:
                pulsed = time.monotonic()
                _send(parcel.frame(Kind.PULSE))
    return 0


def _send(frame: bytes) -> None:
    sys.stdout.buffer.write(frame)
    sys.stdout.buffer.flush()


def _obey(kind: Kind, payload: bytes, inputs: IO[bytes]) -> None:
    if kind is Kind.DATA:
        inputs.write(payload)
    elif kind is Kind.START:
        _deliver(inputs, payload.decode())
    elif kind is Kind.STOP:
        marks.STOP.touch()
    elif kind is Kind.RECEIVED:
        marks.RECEIVED.touch()


def _deliver(inputs: IO[bytes], run_id: str) -> None:
    # An earlier courier may still be at the same work.
    with marks.LEASE.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marks.DELIVERED.exists():
            parcel.unpack(inputs, {PurePosixPath(each): each for each in (PLACES.config, PLACES.cassette)})
            (PLACES.records / run_id).mkdir(exist_ok=True)
            marks.DELIVERED.touch()


def _pass_on(kind: Kind, path: Path, offset: int) -> int:
    if path.exists() and path.stat().st_size > offset:
        with path.open("rb") as file:
            file.seek(offset)
            while chunk := file.read(parcel.CHUNK_BYTES):
                _send(parcel.frame(kind, chunk))
                offset += len(chunk)
    return offset


def _send_record() -> None:
    is_recording = marks.DELIVERED.exists() and Settings.read(PLACES.settings).cassette == "record"
    with tempfile.TemporaryFile(dir=PLACES.control) as scratch:
        for frame in parcel.pack(PLACES.root, [PLACES.records, *[PLACES.cassette] * is_recording], scratch):
            _send(frame)
            marks.LEASE.touch()
    _send(parcel.frame(Kind.ENDED, marks.ENDED.read_bytes()))
