import subprocess

import pytest

from tests.support import REPOSITORY, cli

# 0.1.0. After a release, name its commit here.
LAST_RELEASE = "cf4ed49"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The last release's files, from the history."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", LAST_RELEASE], cwd=REPOSITORY, capture_output=True)
    assert archive.returncode == 0, "This needs the whole history: git fetch --unshallow"
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def old(release):
    """As `cli`, with the last release's code."""

    def run(*arguments, env=None, **options):
        variables = {"PYTHONPATH": str(release), "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
        return cli(*arguments, env=variables, **options)

    assert run("--version").stdout != cli("--version").stdout
    return run
