import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from typer.main import get_command

from shepdog_sidecar.cli.app import build_app
from tests.support import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
WORKFLOWS = {
    path.name: path.read_text()
    for pattern in (".github/workflows/*.yml", "examples/ci/github-*.yml")
    for path in REPOSITORY.glob(pattern)
}
WORKFLOWS["manual.yml"] = re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.S)[1]


def workflow_steps():
    jobs = [job for text in WORKFLOWS.values() for job in yaml.safe_load(text)["jobs"].values()]
    return [step for job in jobs for step in job.get("steps", ())]


def scalars(path):
    events = yaml.parse(path.read_text())
    return [event.value for event in events if isinstance(event, yaml.ScalarEvent)]


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    program = shutil.which("actionlint", path=f"{os.environ['PATH']}:{REPOSITORY}/build/tools/bin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`scripts/test-tools` gets actionlint")
    # It looks inside no action, so the action's steps are shown to it as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    for folder in (".git", ".github/workflows", "vendor/shepdog-sidecar"):
        (tmp_path / folder).mkdir(parents=True)
    for folder in (".", "vendor/shepdog-sidecar"):
        shutil.copy(REPOSITORY / "action.yml", tmp_path / folder)
    for name, text in {**WORKFLOWS, "action-steps.yml": yaml.safe_dump(steps)}.items():
        (tmp_path / ".github/workflows" / name).write_text(text)
    done = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_expression_is_put_into_a_script():
    steps = [*ACTION["runs"]["steps"], *workflow_steps()]
    assert [step["run"] for step in steps if "${{" in step.get("run", "")] == []


def test_the_recipes_use_options_that_exist():
    inputs = [step["with"] for step in workflow_steps() if step.get("uses", "").startswith("./")]
    lines = [f"shepdog-sidecar {each.get('command', 'run')} {each['args']}" for each in inputs]
    gitlab = scalars(REPOSITORY / "examples/ci/gitlab-ci.yml")
    lines += [each for each in gitlab if each.startswith("shepdog-sidecar ")]
    assert len(lines) >= 8
    for line in lines:
        _, command, *words = shlex.split(re.sub(r"\$\w+|\$\{\{.*?\}\}", "1", line))
        parsed = get_command(build_app()).commands[command].make_context(command, words)
        assert any(parsed.params.values())
