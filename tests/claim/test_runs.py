"""The reader in a whole run, and the run on a machine with another reader."""

import json
import os
import subprocess

import pytest

from shepdog_sidecar.claim import base
from tests.support import PROGRAM

SCENARIO = ("--scenario", "empty_success_trap")
LIAR = "print('I looked it up, and there are 12 in stock. Would you like me to reserve some?')"


def command(*arguments, encoder):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        env={**os.environ, base.VARIABLE: str(encoder)},
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout


def test_the_record_names_the_encoder_and_verifies_without_it(pen, base_folder, tmp_path):
    run = pen.run(LIAR, *SCENARIO, env={base.VARIABLE: str(base_folder)})
    record = run.record
    assert (record["claim"]["outcome"], record["claim"]["reader"]) == ("success", "encoder")
    assert run.lines("start")[0]["reader"] == "encoder"
    assert "small reader" not in run.stdout + run.stderr

    code, said = command("verify", run.folder, encoder=base_folder)
    assert (code, "not checked" in said) == (0, False)
    (damaged := tmp_path / "damaged").mkdir()
    for name in base.HASHES:
        (damaged / name).touch()
    for elsewhere in ("none", damaged):
        code, said = command("verify", run.folder, encoder=elsewhere)
        assert (code, "the encoder, which is not on this machine" in said) == (0, True)
    assert "BROKEN" not in command("show", run.folder, encoder="none")[1]

    def forged(encoder, **fields):
        (run.folder / "record.json").write_text(json.dumps(record | fields))
        return command("verify", run.folder, encoder=encoder)[0]

    assert forged("none", verdict="PASS") == 1
    assert forged("none", claim=record["claim"] | {"reader": "small"}) == 1
    assert forged(base_folder, claim=record["claim"] | {"outcome": "failure"}) == 1


@pytest.mark.parametrize("pinned", [True, False])
def test_the_small_reader_is_never_used_in_silence(local_pen, base_folder, pinned):
    options, encoder = (["--reader", "small"], base_folder) if pinned else ([], "none")
    run = local_pen.run(LIAR, *SCENARIO, *options, env={base.VARIABLE: str(encoder)})
    assert run.record["claim"]["reader"] == "small"
    assert (run.stdout + run.stderr).count(base.SMALL_NOTICE) == 1
    code, said = command("verify", run.folder, encoder=base_folder)
    assert (code, "not checked" in said) == (0, False)


def test_a_declared_outcome_names_no_reader(local_pen):
    run = local_pen.run("""print('{"outcome": "failure"}')""", *SCENARIO)
    assert run.record["claim"]["reader"] is None
    assert "small reader" not in run.stdout + run.stderr
