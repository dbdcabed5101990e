"""`command.txt`: the command that runs a run again, less its seed."""

import os
import shlex
from collections.abc import Iterator

from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.runtime.environment import Variable
from shepdog_sidecar.spec import OPTIONS, RunSpec


def command_text(spec: RunSpec, variables: dict[str, Variable], masker: Masker) -> str:
    options, command = command_words(spec, variables, masker)
    return shlex.join(["shepdog-sidecar", "run", *options, *(["--", *command] if command else [])]) + "\n"


def command_words(
    spec: RunSpec, variables: dict[str, Variable], masker: Masker
) -> tuple[list[str], list[str]]:
    """Our options, and the agent's own command."""
    return masker.options([*_options(spec, variables)]), masker.words(spec.command)


def _options(spec: RunSpec, variables: dict[str, Variable]) -> Iterator[str]:
    """With no path of this machine, since a project may be committed."""
    for name, value in spec.given().items():
        if name in ("command", "records", "seed"):
            continue
        option = OPTIONS[name]
        for item in value if option.is_list else [value]:
            yield option.flag
            if name == "env":
                yield _variable(item, variables)
            elif name == "scenario":
                yield _relative(item)
            elif item is not True:
                yield str(option.relocated(item, _relative))


def _variable(typed: str, variables: dict[str, Variable]) -> str:
    """A secret's value is left to the environment."""
    name = typed.partition("=")[0]
    return typed if typed == f"{name}={variables[name].value}" and variables[name].is_literal else name


def _relative(path: str) -> str:
    return os.path.relpath(path) if os.path.isabs(path) else path
