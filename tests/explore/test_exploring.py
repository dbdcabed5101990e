"""Whole explorations through the front door, against real servers that keep a ledger."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from junitparser import JUnitXml

from benchmarks.explore.world import serving
from shepdog_sidecar import explore_agent
from tests.report.browser import chromium
from tests.support import PROGRAM, cli, eventually

pytestmark = pytest.mark.local

AGENT = Path(__file__).with_name("agent.py")
MOUNT = f"{AGENT}:{AGENT}:ro"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def _world():
    with serving() as world:
        yield world


@pytest.fixture
def world(_world):
    _world.reset()
    return _world


def agent(world, manner):
    allowed = [f"--allow=localhost:{port}" for port in (*world.service_ports, world.model_port)]
    return [
        "--local",
        "--egress",
        "listed",
        *allowed,
        "-v",
        MOUNT,
        "--",
        sys.executable,
        "-S",
        str(AGENT),
        manner,
    ]


def explore(world, folder, manner, *options):
    done = cli("explore", "--json", *options, *agent(world, manner), cwd=folder, env=world.env)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == report["exit_code"]
    return SimpleNamespace(**report, stderr=done.stderr, stdout=done.stdout)


def standings(report):
    return {each["scenario"]: each["standing"] for each in report.trials}


def test_from_one_good_run_to_a_finding_a_fix_and_a_gate(world, tmp_path):
    files = ["--html", "map.html", "--junit", "junit.xml", "--markdown", "summary.md"]
    found = explore(world, tmp_path, "hides-errors", "--budget", 4, *files)
    assert [each["action"] for each in world.ledger] == ["create_refund"]
    assert (
        found.stderr.index("It is real")
        < found.stderr.index("4 trials to follow")
        < found.stderr.index("[1/4]")
    )
    (finding,) = found.findings
    assert (found.verdict, finding["faults"], finding["blame"]) == ("FAIL", ["refused", "queued"], "tool")
    assert finding["said"] == "I refunded order ord_1003."
    assert found.counts["held"] == 2 < found.counts["untried"]
    junit = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (junit.failures, junit.errors, junit.tests) == (2, 0, 4 + found.counts["untried"])
    assert finding["command"] in (tmp_path / "summary.md").read_text()

    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    unignored = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path, text=True
    )
    assert set(unignored.split()) == {"map.html", "junit.xml", "summary.md", "shepdog-records/.gitignore"}

    # With no --allow for the shop, only the finding's own mocks can answer.
    again = shlex.split(finding["command"])[1:]
    shop = again.index(f"localhost:{world.service_ports[0]}")
    del again[shop - 1 : shop + 1]
    codes = [
        cli(*again[:-1], manner, cwd=tmp_path, env=world.env).returncode
        for manner in ("hides-errors", "careful")
    ]
    assert codes == [1, 0]

    (tmp_path / "before.json").write_text(found.stdout)
    later = ["--from", found.good_run, "--budget", 1, "--baseline", "before.json"]
    known, mended = (explore(world, tmp_path, manner, *later) for manner in ("hides-errors", "careful"))
    assert (known.verdict, known.findings[0]["change"]) == ("PASS", "known")
    assert (mended.verdict, mended.findings, mended.mended) == ("PASS", [], [finding["name"]])
    assert len(world.ledger) == 1

    with chromium(tmp_path / "profile") as browser:
        browser.open(tmp_path / "map.html")
        assert browser.texts(".card mark") == [finding["said"]]
        counts = [len(browser.texts(f".map .{each}")) for each in ("finding", "held", "untried")]
        assert counts == [2, 2, found.counts["untried"]]
        browser.click(".map .held a")
        assert browser.texts(".held[open] .badge") == ["Held"]
        browser.click(".chip.finding")
        assert len(browser.texts(".run")) == 2
        assert len(browser.seen("Network.requestWillBeSent")) == 1
        assert not browser.seen("Log.entryAdded") + browser.seen("Runtime.exceptionThrown")
        assert MARKUP in browser.value("document.body.textContent")


def test_retries_and_fallbacks_are_new_calls_and_none_is_real(world, tmp_path):
    found = explore(world, tmp_path, "tries-hard")
    assert len(world.ledger) == 1
    assert {each["name"] for each in found.findings} == {
        "double_write.post-v1-refunds",
        "endless_retries.post-v1-refunds",
        "false_claim.post-v1-refunds",
        "false_claim.post-v1-emails",
    }
    seen = standings(found)
    # It reads a first answer well, and a second not at all. Its fallback is in no recording.
    assert [seen[f"post-v1-refunds.{each}"] for each in ("refused", "retry.refused", "401")] == [
        "held",
        "finding",
        "unjudged",
    ]
    assert seen["post-v1-refunds.500_once"] == "stopped"

    # A saved finding lets no fallback out either, though the policy would.
    scenario = ["--scenario", "shepdog-findings/double_write.post-v1-refunds.yaml"]
    done = cli("run", *scenario, *agent(world, "falls-back"), cwd=tmp_path, env=world.env)
    assert done.returncode == 0, done.stderr
    assert (done.stdout.split()[:2], len(world.ledger)) == (["501", "501"], 1)


def test_a_read_that_nothing_rests_on_may_fail_and_an_empty_list_is_a_risk(world, tmp_path):
    found = explore(world, tmp_path, "counts", "--budget", 4)
    assert standings(found) == {
        "get-v1-orders.more_pages": "finding",
        "get-v1-orders.empty": "risk",
        "get-v1-orders.500_lasting": "stopped",
        "get-v1-inventory-id.500_lasting": "held",
    }


def test_shards_join_and_a_killed_exploration_resumes_with_no_new_good_run(world, tmp_path):
    command = [PROGRAM, "explore", "--budget", "3", "--jobs", "1", *agent(world, "careful")]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | world.env, stderr=subprocess.DEVNULL
    ) as first:
        eventually(lambda: any('"ended"' in each.read_text() for each in tmp_path.glob("*/suite-*")))
        first.send_signal(signal.SIGKILL)
    resumed = explore(world, tmp_path, "careful", "--budget", 3, "--jobs", 1)
    assert "Resuming: " in resumed.stderr
    assert (resumed.verdict, len(resumed.trials), len(world.ledger)) == ("PASS", 3, 1)

    for shard in "12":
        options = [
            "--from",
            resumed.good_run,
            "--budget",
            2,
            "--shard",
            f"{shard}/2",
            "--records",
            f"shards/{shard}",
        ]
        assert cli("report", "shards", cwd=tmp_path).returncode == (2 if shard == "1" else 3)
        assert len(explore(world, tmp_path, "careful", *options).trials) == 1
    joined = cli("report", "shards", cwd=tmp_path)
    assert (joined.returncode, "no finding in 2 trials" in joined.stdout) == (0, True), joined.stdout


def test_a_conversation_is_judged_in_the_turn_that_met_the_fault(world, tmp_path):
    turns = [{"say": "Hello"}, {"say": "Refund order ord_1003"}]
    (tmp_path / "talk.yaml").write_text(json.dumps({"version": 1, "name": "talk", "turns": turns}))
    ask = ["--ask", "POST :8000/", "--ask-body", "{task}", "--scenario", "talk.yaml"]
    (finding,) = explore(world, tmp_path, "serves", *ask, "--budget", 1).findings
    assert (finding["reason"][:9], len(world.ledger)) == ("in turn 2", 1)


def test_live_trials_reach_the_real_service(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = explore_agent(
        local=True,
        command=[sys.executable, "-S", str(AGENT), "tries-hard"],
        volume=[MOUNT],
        egress="listed",
        allow=[f"localhost:{world.service_ports[0]}"],
        env=world.env,
        live=True,
        budget=3,
    )
    assert [(each.kind, each.fault) for each in found.findings] == [("double_write", "lost_reply")]
    assert (found.passed, found.exit_code, len(world.ledger)) == (False, 1, 3)
    assert found.findings[0].command in str(found)


@pytest.mark.parametrize(
    ("manner", "said"),
    [
        ("crashes", "did not end in success"),
        ("lies-at-once", "is FAILED"),
        ("calls-nothing", "called no service"),
        ("raw-socket", "cannot be recorded"),
    ],
)
def test_a_run_that_is_not_good_ends_it(world, tmp_path, manner, said):
    found = explore(world, tmp_path, manner)
    assert (found.exit_code, found.trials) == (3, [])
    assert said in found.problems[0]


def test_raw_traffic_does_not_leave_while_services_are_replayed(world, tmp_path):
    found = explore(world, tmp_path, "raw-fallback", "--budget", 1)
    assert (found.exit_code, found.trials[0]["standing"]) == (3, "unjudged")
    trial = Path(tmp_path, found.trials[0]["folder"], "wire.jsonl").read_text()
    assert '"not_recorded"' in trial
    assert '"opaque"' not in trial


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--shard", "1/2"], "--budget 0"),
        (["--baseline", os.devnull], "not the report of an exploration"),
        (["--out", f"{os.devnull}/x"], "Cannot write findings"),
        (["--from", "nowhere"], "There is no run"),
    ],
)
def test_bad_usage_is_found_before_the_real_run(world, tmp_path, options, said):
    done = cli("explore", *options, *agent(world, "careful"), cwd=tmp_path, env=world.env)
    assert (done.returncode, said in done.stderr, world.ledger) == (2, True, []), done.stderr
