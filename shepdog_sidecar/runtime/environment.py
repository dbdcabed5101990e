"""The agent's environment, from `-e` and `--env-file`."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.masking import looks_secret
from shepdog_sidecar.text import read_text

_MAX_FILE_BYTES = 1024 * 1024
# Linux refuses to start a program with a longer variable.
_MAX_VALUE_BYTES = 128_000
_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Variable:
    # None for a bare name that the host has not set.
    value: str | None = field(repr=False)
    is_secret: bool
    # Whether a generated project may hold the value itself.
    is_literal: bool


def read_variables(options: Sequence[str], files: Sequence[Path]) -> dict[str, Variable]:
    """As Docker does: a later one wins, `-e` wins over a file, and a bare name takes the host's value."""
    variables = {}
    for path in files:
        for name, value in read_env_file(path).items():
            variables[name] = _variable(name, value, typed=False)
    for option in options:
        name, equals, text = option.partition("=")
        if not _NAME.fullmatch(name):
            raise UsageError(
                "An -e option does not start with a variable's name", "Write NAME=VALUE or NAME."
            )
        variables[name] = _variable(name, text if equals else None, typed=bool(equals))
    return variables


def read_env_file(path: Path) -> dict[str, str | None]:
    found = {}
    for binding in parse_stream(io.StringIO(read_text(path, _MAX_FILE_BYTES))):
        if binding.error or (binding.key is not None and not _NAME.fullmatch(binding.key)):
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"{path}, line {line}: this is not NAME=VALUE", "Check its name and its quotes.")
        if binding.key is not None:
            found[binding.key] = binding.value
    return found


def _variable(name: str, value: str | None, typed: bool) -> Variable:
    value = os.environ.get(name) if value is None else value
    if value and len(os.fsencode(value)) > _MAX_VALUE_BYTES:
        raise UsageError(f"{name} is over {_MAX_VALUE_BYTES:,} bytes", "Mount it as a file with -v.")
    is_secret = looks_secret(name, value or "")
    return Variable(value, is_secret, is_literal=typed and not is_secret)
