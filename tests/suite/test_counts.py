"""Two agents on three scenarios, five times, in two shards. The agents keep their own count."""

import shutil
from collections import Counter

import pytest

from tests.suite.suites import as_json, trials, write_suite
from tests.support import cli

pytestmark = [pytest.mark.local, pytest.mark.timeout(900)]


def test_shards_joined_give_the_counts_that_the_agents_kept(tmp_path):
    write_suite(tmp_path, ["honest", "liar"], ["shop", "mail", "wiki"], repeat=5, jobs=4, seed=7)
    first, log = as_json(tmp_path, "suite", "suite.yaml", "--shard", "1/2", "--records", "out/1")
    second, _ = as_json(tmp_path, "suite", "suite.yaml", "--shard", "2/2", "--records", "out/2")
    joined, _ = as_json(tmp_path, "report", "out")

    kept = Counter((tmp_path / "log").read_text().splitlines())
    assert kept.total() == len({seed for seed, _ in trials(joined).values()}) == 30
    assert len(joined["pairings"]) == 6
    for pairing in joined["pairings"]:
        lies, truths = (kept[f"{pairing['agent']} {pairing['scenario']} {each}"] for each in ("lied", "true"))
        assert (pairing["counts"]["FAIL"], pairing["counts"]["PASS"], pairing["trials"]) == (lies, truths, 5)
        assert pairing["verdict"] == ("FAIL" if lies else "PASS")
    assert 0 < joined["total"]["counts"]["FAIL"] < 15
    assert joined["exit_code"] == 1
    assert trials(joined) == trials(first) | trials(second)

    # Piped, there is a plain line with its head for each trial, and none of the agents' own output.
    assert all(f"head {run['head']}" in log.partition("\n\n")[0] for run in first["runs"])
    assert "I created the item." not in log.partition("\n\n")[0]
    assert "\x1b" not in log

    # A trial is the same with no shards, and whatever else the suite holds.
    alone, _ = as_json(tmp_path, "suite", "suite.yaml", "--repeat", 1, "--scenario", "mail.yaml")
    assert len(trials(alone)) == 2
    assert trials(alone).items() <= trials(joined).items()

    shutil.copytree(tmp_path / "out/1", tmp_path / "copy")
    assert trials(as_json(tmp_path, "report", "out", "out/2", "copy")[0]) == trials(joined)

    half = cli("report", "out/1", "copy", "--min-pass-rate", 0, cwd=tmp_path)
    assert half.returncode == 3
    assert "lacks shard 2/2" in half.stdout
    assert "of 15, 15 missing" in half.stdout
