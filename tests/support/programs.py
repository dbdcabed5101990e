"""Running Debian's Chromium or psql as the agent, in either runtime."""

import os
import shutil

import pytest

from tests.support import cli
from tests.support.pen import Run
from tests.trust.builds import build


def installed(program, path=None):
    """Under CI, a program that is missing is a failure."""
    if not (found := shutil.which(program, path=path)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def run_program(request, runtime, folder, options, command):
    if runtime == "docker":
        where = ["--image", build(request.getfixturevalue("client"), "programs"), "--network", "none"]
    else:
        where = ["--local"]
    closed = ["--egress", "listed", "--records", folder / "records"]
    done = cli("run", *where, *closed, *options, "--", *command, cwd=folder)
    records = sorted((folder / "records").glob("*/wire.jsonl"))
    assert records, done.stderr
    return Run(done.returncode, done.stdout, done.stderr, records[-1].parent)
