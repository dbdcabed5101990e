"""Chains made by the documented rule, with none of the product's code; and the kept samples."""

import hashlib
import json
import shutil
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")
RUN, SERVED, PUBLIC_KEY = SAMPLES / "run", SAMPLES / "serve.jsonl", SAMPLES / "key.pub"


def chained(contents, prev="0" * 64):
    for content in contents:
        body = json.dumps(content, sort_keys=True, separators=(",", ":"))
        digest = hashlib.sha256((prev + body).encode()).hexdigest()
        yield json.dumps({"hash": digest, **content, "prev": prev}).encode() + b"\n"
        prev = digest


def contents(lines):
    return [
        {key: value for key, value in json.loads(line).items() if key not in ("prev", "hash")}
        for line in lines
    ]


def hash_of(line):
    return json.loads(line)["hash"]


def lines_of(path):
    return (path / "wire.jsonl" if path.is_dir() else path).read_bytes().splitlines(keepends=True)


def copy_run(folder):
    return shutil.copytree(RUN, folder / "run")
