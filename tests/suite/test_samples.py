"""A suite file, and what the first release made of it: one FAIL, an interrupt, and its JSON report."""

import json
import shutil
from pathlib import Path

import pytest

from tests.suite.suites import as_json, trials


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(Path(__file__).with_name("samples") / "version-1", tmp_path / "sample")


def shape(value):
    if isinstance(value, dict):
        return {(key, *path) for key, each in value.items() for path in shape(each)}
    return {path for each in value for path in shape(each)} if isinstance(value, list) else {()}


def test_its_report_has_every_key_and_figure_that_it_had(sample):
    then = json.loads((sample / "report.json").read_text())
    now, _ = as_json(sample, "report", "records")
    assert shape(then) <= shape(now)
    assert trials(now) == trials(then)
    for key in ("schema", "name", "verdict", "exit_code", "problems", "ledgers"):
        assert now[key] == then[key]
    assert now["pairings"][0].items() >= then["pairings"][0].items()


@pytest.mark.local
def test_it_resumes(sample):
    (sample / "starts").write_text("\n\n")
    report, log = as_json(sample, "suite", "suite.yaml", "--records", "records")
    assert "Resuming: 1 of 2" in log
    first, second = report["runs"]
    assert (first["id"], first["status"]) == ("20261229-025253-b1fe", "FAIL")
    assert second["claim"]["outcome"] == "failure"
