"""Two shards as format 1 stored them: a scripted liar on one scenario, twice. Its first trial failed."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from shepdog_sidecar.record.writer import AppendOnly, ChainWriter
from tests.report.records import drop_last_line, edit
from tests.suite.suites import as_json
from tests.support import wire


@pytest.fixture
def shards(tmp_path):
    shutil.copytree(Path(__file__).with_name("samples") / "format-1", tmp_path, dirs_exist_ok=True)
    return tmp_path


def statuses(folder, *arguments):
    report, _ = as_json(folder, "report", ".", *arguments)
    return [run["status"] for run in report["runs"]], report["exit_code"], report


def the(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


def rewrite(path, change):
    """Write a chain again, as anyone who has the file can."""
    lines = [change(line) for line in wire(path)]
    path.unlink()
    chain = ChainWriter(AppendOnly(path), "")
    for line in lines:
        chain.append(line["kind"], {key: line[key] for key in line.keys() - {"prev", "hash"}}, line["caller"])
    chain.close()
    return chain.head


def test_it_is_still_read_with_the_suites_own_gate(shards):
    found, code, report = statuses(shards)
    assert (found, code, report["pairings"][0]["min_pass_rate"]) == (["FAIL", "PASS"], 0, 0.5)
    assert statuses(shards, "--min-pass-rate", 0.6)[1] == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda wire: shutil.rmtree(wire.parent),
        drop_last_line,
        lambda wire: rewrite(wire, lambda line: line),
    ],
    ids=["removed", "cut", "rebuilt"],
)
@pytest.mark.slow
def test_a_failure_cannot_be_made_to_vanish(shards, damage):
    damage(the(shards, "1/*/wire.jsonl"))
    assert statuses(shards)[:2] == (["BROKEN", "PASS"], 3)


def test_a_broken_ledger_is_a_problem(shards):
    edit(the(shards, "2/suite-*"), '"min_pass_rate":0.5', '"min_pass_rate":0.0')
    _, code, report = statuses(shards)
    assert code == 3
    assert "is broken at line 1" in report["problems"][0]


def test_a_later_format_is_refused(shards):
    rewrite(the(shards, "2/suite-*"), lambda line: line | {"format": 2})
    _, code, report = statuses(shards)
    assert code == 3
    assert "has format 2" in report["problems"][0]


@pytest.mark.slow
def test_a_shard_that_is_run_again_counts_once_and_its_failure_stays(shards):
    again = shutil.copytree(shards / "1", shards / "again")
    run = the(again, "*/wire.jsonl").parent
    (run / "stdout.txt").write_text(answer := json.dumps({"outcome": "failure"}))
    files = {"stdout.txt": sha256(answer.encode()).hexdigest()}
    head = rewrite(
        run / "wire.jsonl", lambda line: line | {"files": files} if line["kind"] == "seal" else line
    )
    rewrite(the(again, "suite-*"), lambda line: line | {"head": head} if line["kind"] == "ended" else line)
    assert statuses(again)[0] == ["UNKNOWN", "MISSING"]
    found, _, report = statuses(shards)
    assert found == ["FAIL", "PASS"]
    assert "1 run of trials that ran more than once" in report["notes"][0]
