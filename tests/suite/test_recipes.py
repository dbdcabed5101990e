import re
import shlex

import pytest
import yaml
from typer.main import get_command

from shepdog_sidecar.cli.app import build_app
from tests.support import REPOSITORY


def scalars(path):
    events = yaml.parse(path.read_text())
    return [event.value for event in events if isinstance(event, yaml.ScalarEvent)]


@pytest.mark.parametrize("name", ["github-run.yml", "github-suite.yml", "gitlab-ci.yml"])
def test_the_ci_recipes_use_options_that_exist(name):
    lines = [
        each for each in scalars(REPOSITORY / "examples/ci" / name) if each.startswith("shepdog-sidecar ")
    ]
    assert len(lines) >= 2
    for line in lines:
        _, command, *words = shlex.split(re.sub(r"\$\w+", "1", line))
        parsed = get_command(build_app()).commands[command].make_context(command, words)
        assert any(parsed.params.values())
