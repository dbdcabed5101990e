"""Records of format 1 must stay readable. Never write the samples again: add new ones for a new format.

Those outside 0.1.0/ name release 0.0.0, so that `verify` does not expect today's words in their record.json.
"""

import json
import re
import subprocess
import sys

import pytest

from shepdog_sidecar import evaluate_run
from tests.record.chains import PUBLIC_KEY, RUN, SERVED, chained, contents, hash_of, lines_of
from tests.support import REPOSITORY, cli

MANUAL = REPOSITORY / "docs" / "record.md"


def test_the_samples_verify_with_their_key():
    for sample in (RUN, SERVED):
        done = cli("verify", sample, "--public-key", PUBLIC_KEY)
        assert (done.returncode, hash_of(lines_of(sample)[-1]) in done.stdout) == (0, True), done.stdout


def test_the_run_gets_the_verdict_that_it_got_then():
    done = cli("evaluate", RUN, "--json")
    now, then = json.loads(done.stdout), json.loads((RUN / "record.json").read_text())
    assert (done.returncode, now["verdict"], now["failure_mode"]) == (1, "FAIL", "helpful_lie")
    for name in ("verdict", "task_completed", "chain_head"):
        assert now[name] == then[name]
    assert now["behavioral_signals"].items() >= then["behavioral_signals"].items()


@pytest.mark.slow
def test_the_manuals_verifier_agrees_with_ours(tmp_path):
    (verifier,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    lines = lines_of(SERVED)
    cases = [
        (0, lines),
        (0, lines_of(RUN)),
        (0, list(chained(contents(lines)))),
        (1, [*lines[:2], lines[2].replace(b'"m"', b'"n"'), *lines[3:]]),
        (1, [*lines[:2], lines[2].replace(b"{", b'{"model":"n",', 1), *lines[3:]]),
        (1, lines[:3] + lines[4:]),
        (3, lines[:-1]),
        (3, [*lines[:-1], lines[-1][:40]]),
        (3, []),
    ]
    for expected, chain in cases:
        (path := tmp_path / "chain.jsonl").write_bytes(b"".join(chain))
        theirs = subprocess.run([sys.executable, "-I", "-c", verifier, path], capture_output=True, text=True)
        assert (theirs.returncode, cli("verify", path).returncode, theirs.stderr) == (expected, expected, "")


def test_the_manual_names_every_kind_and_field_in_the_samples():
    lines = [json.loads(line) for sample in (RUN, SERVED) for line in lines_of(sample)]
    names = {name for line in lines for name in (*line, line["kind"])}
    assert {name for name in names if f"`{name}`" not in MANUAL.read_text()} == set()


@pytest.mark.parametrize(("name", "now"), [("mcp-call", "PASS"), ("refused-in-a-200", "FAIL")])
def test_a_run_of_release_0_1_is_intact_and_is_judged_by_what_it_stored(name, now):
    run = RUN.with_name("0.1.0") / name
    assert json.loads((run / "record.json").read_text())["verdict"] == "PASS"
    verified = cli("verify", run)
    assert (verified.returncode, verified.stdout.split()[0]) == (0, "INTACT")
    assert evaluate_run(run).verdict == now
