"""What the tests share. They reach the product through its command line, and only their own stand-ins."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PROGRAM = str(Path(sys.executable).with_name("shepdog-sidecar"))


def cli(*arguments, env=None, **options):
    return subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        **options,
    )


def wire(path, kind=None):
    path = path / "wire.jsonl" if path.is_dir() else path
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [line for line in lines if kind in (None, line["kind"])]


def eventually(probe, seconds=90):
    """Wait until `probe` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
