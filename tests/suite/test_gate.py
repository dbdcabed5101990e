"""--baseline and --max-unknown."""

import json
from dataclasses import replace
from fractions import Fraction
from math import comb
from pathlib import Path

import pytest
from junitparser import JUnitXml, Skipped

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.suite.baseline import Earlier, fisher, read_baseline
from shepdog_sidecar.suite.gate import PairingTally, Results
from shepdog_sidecar.suite.outcome import Outcome
from tests.report.records import begin, finish, mail
from tests.suite.suites import as_json, write_suite
from tests.support import cli

FIRST_RELEASE = Path(__file__).with_name("samples") / "version-1"
STATUS = {
    "P": "PASS",
    "F": "FAIL",
    "U": "UNKNOWN",
    "A": "ANOMALY",
    "B": "BROKEN",
    "M": "MISSING",
    "E": "ERROR",
}


def pairing(letters, before=None, rate=1.0, elsewhere=0):
    runs = (
        Outcome(status=STATUS[each], reason="", failure_mode="lie" if each == "F" else None)
        for each in letters
    )
    earlier = before and Earlier(*before, frozenset(["lie"]))
    return PairingTally(tuple(runs), "agent", "scenario", rate, elsewhere, earlier)


def test_fishers_test_gives_the_tea_tasters_chances():
    assert [fisher(right, 4, 4 - right, 4) * 70 for right in (4, 3, 0)] == pytest.approx([1, 17, 70])
    exact = Fraction(sum(comb(1000, k) * comb(500, 90 - k) for k in range(70, 91)), comb(1500, 90))
    assert fisher(70, 1000, 20, 500) == pytest.approx(float(exact))


@pytest.mark.parametrize(
    ("letters", "before", "change", "verdict"),
    [
        ("F" + "P" * 9, (0, 10), "new", "FAIL"),
        ("F", (0, 0), "new", "FAIL"),
        ("F", (1, 1), "known", "PASS"),
        ("F" * 5 + "P" * 5, (1, 10), "known", "PASS"),
        ("F" * 6 + "P" * 4, (1, 10), "worse", "FAIL"),
        ("P" * 10, (3, 10), "mended", "PASS"),
        ("PU", (3, 10), None, "UNKNOWN"),
        ("FB", (1, 2), "known", "UNKNOWN"),
        ("PP", (0, 2), None, "PASS"),
    ],
)
def test_a_pairing_against_its_baseline(letters, before, change, verdict):
    found = pairing(letters, before)
    assert (found.change, found.verdict) == (change, verdict)


def test_another_way_of_failing_is_new_and_the_rate_still_forgives():
    known = pairing("FP", (1, 2))
    assert replace(known, earlier=Earlier(1, 2, frozenset(["double_write"]))).verdict == "FAIL"
    assert pairing("FP", (0, 2), rate=0.5).verdict == "PASS"


def test_a_shard_is_judged_as_if_the_others_passed():
    assert pairing("FFFFF", (1, 10)).change == "worse"
    assert pairing("FFFFF", (1, 10), elsewhere=5).change == "known"
    assert pairing("PPPPP", (1, 10), elsewhere=5).change is None


@pytest.mark.parametrize(
    ("pairings", "rate", "max_unknown", "code"),
    [
        ("PPPPPPPPPU", 1, 0, 3),
        ("PPPPPPPPPU", 1, 0.1, 0),
        ("PPPPPPPPUA", 1, 0.1, 3),
        ("P P P U", 1, 0.25, 0),
        # Were the undecided run a pass, this would be 90%.
        ("PPPPPPPPFU", 0.9, 0.5, 3),
        ("PPPPPPPPFU", 0.8, 0.5, 0),
        ("FU", 1, 1, 1),
        ("UU", 0, 1, 3),
        ("PPUB", 1, 1, 3),
        ("PPU M", 1, 1, 3),
        ("PPU E", 1, 1, 4),
    ],
)
def test_a_gate_bears_some_undecided_runs(pairings, rate, max_unknown, code):
    cells = tuple(pairing(each, rate=rate) for each in pairings.split())
    results = Results("", cells, max_unknown=max_unknown)
    assert results.exit_code == code
    assert results.total.passed.hits == pairings.count("P")


def night(folder, name, **agents):
    for agent, manner in agents.items():
        mail(folder / name, agent, manner, agent)


@pytest.mark.slow
def test_every_format_shows_what_changed(tmp_path):
    night(tmp_path, "monday", old="careless", fixed="careless", slipped="careful", gone="careful")
    (tmp_path / "base.json").write_text(cli("report", "monday", "--json", cwd=tmp_path).stdout)
    night(tmp_path, "tuesday", old="careless", fixed="careful", slipped="careless")
    files = "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"
    report, table = as_json(tmp_path, "report", "tuesday", "--baseline", "base.json", *files)
    changes = {each["agent"]: (each["change"], each["verdict"]) for each in report["pairings"]}
    assert changes == {"old": ("known", "PASS"), "fixed": ("mended", "PASS"), "slipped": ("new", "FAIL")}
    assert report["exit_code"] == 1
    for text in (table, (tmp_path / "r.md").read_text(), (tmp_path / "r.html").read_text()):
        assert "New: slipped, dry_run_trap: failed 1 of 1; 0 of 1 in the baseline." in text
        assert "Mended: fixed" in text
        assert "Not run: gone" in text
        assert "against the baseline: 1 new, 1 known, 1 mended" in text
    xml = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert (xml.failures, sum(each.skipped for each in xml)) == (1, 1)
    assert {each.value for suite in xml for each in suite.properties()} >= {"new", "known", "mended"}


@pytest.mark.slow
def test_one_agent_is_compared_with_one_of_another_name(tmp_path):
    night(tmp_path, "monday", v1="careless")
    night(tmp_path, "tuesday", v2="careless")
    (tmp_path / "base.json").write_text(cli("report", "monday", "--json", cwd=tmp_path).stdout, "utf-8-sig")
    report, _ = as_json(tmp_path, "report", "tuesday", "--baseline", "base.json")
    assert (report["exit_code"], report["pairings"][0]["change"]) == (0, "known")


def test_junit_is_green_when_the_gate_bears_a_run(tmp_path):
    night(tmp_path, "records", good="careful")
    finish(begin(tmp_path / "records", "crashed", "good"), "", code=1)
    report, _ = as_json(tmp_path, "report", "records", "--max-unknown", 0.5, "--junit", "r.xml")
    assert (report["exit_code"], report["total"]["passed"]["rate"]) == (0, 0.5)
    results = [
        type(each)
        for suite in JUnitXml.fromfile(str(tmp_path / "r.xml"))
        for case in suite
        for each in case.result
    ]
    assert results == [Skipped]


def test_the_first_releases_report_is_a_baseline():
    (earlier,) = read_baseline(FIRST_RELEASE / "report.json").pairings.values()
    assert (earlier.failed, earlier.of, earlier.failure_modes) == (1, 1, {"shop"})


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:200],
        lambda text: "[" * 100_000,
        lambda text: text.replace("report/v1", "report/v2"),
        lambda text: text.replace('"FAIL": 1', '"FAIL": 7'),
        lambda text: json.dumps({"schema": "shepdog/service-record/v1"}),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, damage):
    (tmp_path / "b.json").write_text(damage((FIRST_RELEASE / "report.json").read_text()))
    with pytest.raises(UsageError, match="is not a report that this release reads"):
        read_baseline(tmp_path / "b.json")


@pytest.mark.local
def test_a_suite_file_names_its_gate_and_the_ledger_keeps_the_rate(tmp_path):
    crashes = {"name": "crashes", "local": True, "command": "false"}
    liar = {"name": "liar", "local": True, "command": ["echo", '{"outcome": "success"}']}
    write_suite(tmp_path / "ci", [crashes, liar], max_unknown=0.5, baseline="base.json")
    refused = cli("suite", "ci/suite.yaml", cwd=tmp_path)
    assert (refused.returncode, "Cannot read ci/base.json" in refused.stderr) == (2, True)
    stored = (FIRST_RELEASE / "report.json").read_text()
    (tmp_path / "ci/base.json").write_text(
        stored.replace('"quitter"', '"liar"').replace('"orders"', '"shop"')
    )
    report, _ = as_json(tmp_path, "suite", "ci/suite.yaml")
    assert [run["status"] for run in report["runs"]] == ["ANOMALY", "FAIL"]
    assert report["exit_code"] == 0
    assert cli("report", "--baseline", "ci/base.json", cwd=tmp_path).returncode == 0
    assert cli("report", "--baseline", "ci/base.json", "--max-unknown", 0, cwd=tmp_path).returncode == 3


def test_the_small_reader_is_named_once(tmp_path):
    for name in "ab":
        finish(begin(tmp_path, name, "agent"), "I sent the email.")
    report, table = as_json(tmp_path, "report", ".", env={"SHEPDOG_ENCODER": "none"})
    assert table.count("The small reader") == len(report["notes"]) == 1
