"""Every command, flag, argument and name of the first release, as that release listed them."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import shepdog_sidecar
from shepdog_sidecar.cli.app import build_app
from shepdog_sidecar.settings import Settings
from tests.support import REPOSITORY

SAMPLES = Path(__file__).with_name("samples")
SURFACE = json.loads((SAMPLES / "surface-0.1.json").read_text())


def described(parameter):
    if parameter.param_type_name == "argument":
        return "ARGUMENTS" if parameter.nargs == -1 else "ARGUMENT"
    value = "" if parameter.is_flag else " VALUE..." if parameter.multiple else " VALUE"
    return " ".join(parameter.opts) + value + " required" * parameter.required


def test_each_command_takes_what_it_took():
    root = typer.main.get_command(build_app())
    commands = {"": root, **root.commands}
    for name, then in SURFACE["commands"].items():
        now = {described(each) for each in commands[name].params}
        assert {*then} <= now, name
        assert {each for each in now if each.endswith("required")} <= {*then}, name


def test_the_api_takes_and_gives_what_it_did():
    assert {*SURFACE["names"]} <= {name for name in shepdog_sidecar.__all__ if getattr(shepdog_sidecar, name)}
    assert {*SURFACE["result"]} <= {*dir(shepdog_sidecar.Result)}
    for name, then in SURFACE["functions"].items():
        parameters = inspect.signature(getattr(shepdog_sidecar, name)).parameters.values()
        now = [
            f"{each.name} {each.kind.name}" + f" {each.default!r}" * (each.default is not each.empty)
            for each in parameters
        ]
        # No variables were once None, which is still accepted.
        now = [each.replace("env KEYWORD_ONLY ()", "env KEYWORD_ONLY None") for each in now]
        assert {*then} <= {*now}, name
        positional = [each for each in then if "POSITIONAL" in each]
        assert now[: len(positional)] == positional


def test_a_generated_projects_settings_still_read():
    settings = Settings.read(SAMPLES / "settings-0.1.json")
    assert (settings.policy.allow, settings.answer_from, settings.reader) == (["a.example"], "auto", "auto")


USER = """\
from pathlib import Path
from shepdog_sidecar import run_agent

passed: bool = run_agent(
    "image", command=["go"], scenario=Path("s.yaml"), records="r", cassette=Path("c"), env={"A": "b"},
    env_file=["a", Path("b")], workdir=Path(), timeout=5, seed=None, egress="listed", memory="2g",
).passed
run_agent(local=True, env=None, answer_from="json:reply", reader="small")
run_agent("image", timeout="5")  # type: ignore[arg-type]
run_agent("image", egress="closed")  # type: ignore[arg-type]
run_agent("image", timeuot=5)  # type: ignore[call-arg]
run_agent("image", True)  # type: ignore
run_agent("image").pased  # type: ignore[attr-defined]
"""


@pytest.mark.slow
def test_mypy_checks_a_users_call():
    """Under --strict, an ignore with no error to hide is itself an error."""
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--config-file=",
        "--follow-imports=silent",
        "-c",
        USER,
    ]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
