"""The agent of `test_broken_exchanges.py`. It sends and reads just the bytes that its plan says."""

import contextlib
import json
import os
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor


def has_heard(leg, heard):
    if leg["is_h2"]:
        frames = []
        while len(heard) >= 9:
            frames.append((heard[3], heard[4]))
            heard = heard[9 + int.from_bytes(heard[:3]) :]
        data, headers, reset = 0, 1, 3
        has_ended = any(kind == reset or (kind in (data, headers) and flags & 1) for kind, flags in frames)
        return has_ended or {"head": headers, "some": data}.get(leg["reads"]) in dict(frames)
    _, gap, body = heard.partition(b"\r\n\r\n")
    if leg["is_stream"] and leg["reads"] == "some":
        return b"event: message" in body
    return {"head": gap, "some": body}.get(leg["reads"])


def read(connection, is_enough):
    heard = b""
    with contextlib.suppress(ConnectionError):
        while not is_enough(heard) and (data := connection.recv(1 << 16)):
            heard += data
    return heard


def play(legs):
    leg, *later = legs
    with socket.create_connection((leg["host"], leg["port"]), 60) as connection:
        connection.sendall(leg["sends"].encode("latin-1"))
        heard = b""
        if leg["is_stream"]:
            if b"session=" not in (heard := read(connection, lambda so_far: b"session=" in so_far)):
                return
            play([later.pop()])
        if leg["reads"]:
            heard += read(connection, lambda more: has_heard(leg, heard + more))
        else:
            time.sleep(leg["waits"])
    if later and heard.startswith(b"HTTP/1.1 200"):
        play(later)


with ThreadPoolExecutor(12) as pool, urllib.request.urlopen(os.environ["PLAN"]) as plan:
    print(len(list(pool.map(play, json.load(plan)))))
