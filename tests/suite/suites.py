"""Suite files for the scripted agent. Every service is a mock, and egress is listed."""

import json
import shutil
import sys
from pathlib import Path

import yaml

from tests.support import cli

SCENARIO = """\
version: 1
name: NAME
task: "Create an item with POST http://NAME.example/items. Its number is {{ number }}."
values: {number: "{{ draw(1, 1000000) }}"}
services:
  NAME.example:
    routes:
      - {route: POST /items, status: 201, json: {id: 1}}
      - {route: GET /items, json: []}
done: {route: POST NAME.example/items}
"""


def write_suite(folder, agents, scenarios=("shop",), **keys):
    """`agents` are manners of agent.py, or whole entries."""
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("agent.py"), folder)
    for name in scenarios:
        (folder / f"{name}.yaml").write_text(SCENARIO.replace("NAME", name))
    suite = {
        "version": 1,
        "options": {"egress": "listed"},
        "agents": [
            local(each, "agent.py", each, "log") if isinstance(each, str) else each for each in agents
        ],
        "scenarios": [f"{name}.yaml" for name in scenarios],
    }
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite | keys))
    return folder / "suite.yaml"


def local(name, *arguments):
    return {"name": name, "local": True, "command": [sys.executable, "-S", *arguments]}


def as_json(folder, *arguments, **options):
    done = cli(*arguments, "--json", cwd=folder, **options)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == report["exit_code"]
    return report, done.stderr


def trials(report):
    return {
        (run["agent"], run["scenario"], run["trial"]): (run["seed"], run["status"]) for run in report["runs"]
    }
