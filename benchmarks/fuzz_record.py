"""Fuzz the record's readers, and the policy's parsers, for a bounded time. Not part of CI.

    pip install atheris
    PYTHONPATH=. python benchmarks/fuzz_record.py -max_total_time=120

A find is any exception but our own one-line errors, a changed record that passes, or a chain that a restart
breaks. Make each one a test.
"""

import contextlib
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["shepdog_sidecar"]):
    from shepdog_sidecar.errors import UsageError
    from shepdog_sidecar.evaluate.proof import prove
    from shepdog_sidecar.evaluate.run import judge_run
    from shepdog_sidecar.policy.callers import read_callers
    from shepdog_sidecar.policy.egress import Policy, Target
    from shepdog_sidecar.policy.masking import Masker
    from shepdog_sidecar.policy.names import normal_host
    from shepdog_sidecar.record.resume import resume
    from shepdog_sidecar.record.verify import verify
    from shepdog_sidecar.settings import PolicySettings

from tests.record.chains import PUBLIC_KEY, RUN, SERVED, chained, contents, lines_of

ODD_VALUES = [None, True, 0, -1, 1.5, 1e999, 10**30, "", "x", "..", "\0", "\ud800", "x" * 300]
ODD_VALUES += [[], [[]], [{}], {}, {"a": {}}, {"": ""}, {"\0": 1}, {"\ud800": 1}, {"x" * 300: 1}]
RULES = ["GET *.example:443/v1/*", "[::1]:80", "10.*", "bücher.example"]


def fresh(path, content):
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    return path


def as_signed_chain(body, scratch):
    if prove(fresh(scratch / "chain", body), None, True, PUBLIC_KEY).exit_code == 0:
        lines = [line for line in body.split(b"\n") if line.strip()]
        assert contents(lines) in (contents(lines_of(RUN)), contents(lines_of(SERVED)))


def as_restart(body, scratch):
    path = fresh(scratch / "chain", body)
    before = verify(path)
    chain = resume(path, "fuzz", None)
    chain.seal({})
    chain.close()
    for torn in scratch.glob("chain.torn-*"):
        torn.unlink()
    if not before.broken:
        after = verify(path)
        assert after.sealed, after
        assert after.lines > before.lines


def as_rebuilt_run(body, scratch):
    """Changing bytes seldom gets past a hash, so here the input chooses values to spoil in a valid chain."""
    chance = random.Random(body)

    def spoil(value):
        if chance.random() < 0.02:
            return chance.choice(ODD_VALUES)
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items() if chance.random() > 0.02}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    lines = [{key: spoil(item) for key, item in line.items()} for line in contents(lines_of(RUN))]
    path = fresh(scratch / "run" / "wire.jsonl", b"".join(chained(lines)))
    prove(path.parent, None, False, PUBLIC_KEY if len(body) % 2 else None)
    json.dumps(judge_run(path.parent).service_record(), allow_nan=False)


def as_policy(body, scratch):
    rule, host, path = [*body.decode(errors="replace").split("\n"), "", ""][:3]
    target = Target(normal_host(host), 443, "GET", path)
    Masker([rule]).text(path)
    if Policy(PolicySettings("listed", allow=[rule])).check(target) is None:
        assert Policy(PolicySettings("open", deny=[rule])).check(target)


def as_callers(body, scratch):
    assert all(read_callers(fresh(scratch / "callers", body)).values())


TARGETS = [as_signed_chain, as_restart, as_rebuilt_run, as_policy, as_callers]


def seeds():
    for sample in (RUN, SERVED):
        whole = b"".join(lines_of(sample))
        yield from (b"\0" + whole, b"\1" + whole, b"\1" + whole[:-40], b"\1" + lines_of(sample)[0])
    yield b"\2a"
    for rule in RULES:
        yield f"\3{rule}\napi.example\n/v1/%2e./x;y".encode()
    yield b'\4dev: a\n"prod": &b b\n'


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        shutil.copytree(RUN, scratch / "run")
        (corpus := scratch / "corpus").mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(seed)

        def one_input(data):
            with contextlib.suppress(UsageError):
                if data:
                    TARGETS[data[0] % len(TARGETS)](data[1:], scratch)

        atheris.Setup(
            [sys.argv[0], "-max_total_time=120", "-timeout=10", *sys.argv[1:], str(corpus)], one_input
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
