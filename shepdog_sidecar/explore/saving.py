"""Writing a finding as a file that fails again by itself."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.explore.course import read_course
from shepdog_sidecar.explore.findings import Finding, cassette_of, command_for
from shepdog_sidecar.explore.good_run import GoodRun, keep_from_git
from shepdog_sidecar.explore.pairs import Pair
from shepdog_sidecar.explore.scenarios import Scenarios, as_yaml
from shepdog_sidecar.scenario import load
from shepdog_sidecar.suite.chart import Chart

_HEADING = """\
# A finding of `shepdog-sidecar explore`. To repeat it:
#   {}
# It holds real answers of your services, with secrets masked. Read it before you commit it.
"""
# For the heading.
_ROOM = 16 * 1024


def save(finding: Finding, pair: Pair, scenarios: Scenarios, good: GoodRun, chart: Chart) -> Finding:
    """Where the answers that it needs do not fit in a scenario, the recording is put beside it."""
    assert finding.file
    keep_from_git(finding.file.parent)
    text = as_yaml(scenarios.finding(finding.name, pair, read_course(finding.runs[0]), good.recording))
    try:
        load.parse(text + "\n" * _ROOM, str(finding.file))
        cassette_of(finding.file).unlink(missing_ok=True)
    except UsageError:
        shutil.copyfile(good.cassette, cassette_of(finding.file))
        text = as_yaml(scenarios.sealed(finding.name, pair))
    command = command_for(finding.file, chart)
    write_whole(
        finding.file, _HEADING.format(command if len(command) < _ROOM // 2 else "run --scenario") + text
    )
    return replace(finding, command=command)


def write_whole(path: Path, text: str) -> None:
    """Or not at all, since shards may share the folder."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", dir=path.parent, prefix=".new-", delete=False
    ) as file:
        file.write(text)
    os.chmod(file.name, 0o644)
    os.replace(file.name, path)
