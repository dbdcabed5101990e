"""The package as a user gets it: away from the checkout, with only what it declares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from shepdog_sidecar.runtime.docker.images import SIDECAR, sidecar_context, tag
from tests.docs.test_tutorial import follow
from tests.support import REPOSITORY

UV = [Path(sys.executable).with_name("uv"), "--native-tls"]
IMAGE_NAME = "from shepdog_sidecar.runtime.docker.images import *; print(tag(SIDECAR, sidecar_context()))"


@pytest.mark.local
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_the_tutorial_work_once_installed(tmp_path, source):
    def run(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    url = f"git+{REPOSITORY.as_uri()}@{run('git', '-C', REPOSITORY, 'rev-parse', 'HEAD').strip()}"
    if source == "wheel":
        # By way of the source archive, so that a file which that lacks is missed.
        run(*UV, "build", "--python", sys.executable, "--out-dir", tmp_path, REPOSITORY)
        url = next(tmp_path.glob("*.whl")).as_uri()
    run(*UV, "venv", "--python", sys.executable, "venv")
    wanted = ["--constraint", REPOSITORY / "requirements-dev.txt", f"shepdog-sidecar[proxy,demo] @ {url}"]
    run(*UV, "pip", "install", "--python", "venv/bin/python", *wanted)
    said = run("venv/bin/shepdog-sidecar", "demo", "--local")
    assert "FAIL  empty_success_trap" in said
    assert "PASS  empty_success_trap" in said
    (tmp_path / "tutorial").mkdir()
    assert follow(tmp_path / "tutorial", tmp_path / "venv/bin")[0] == ["1", "1", "0", "0"]
    if source == "wheel":
        # An image is named by a hash of its source, so the wheel has every file that a build needs.
        assert run("venv/bin/python", "-c", IMAGE_NAME).strip() == tag(SIDECAR, sidecar_context())


@pytest.mark.parametrize("image", ["sidecar", "demo"])
def test_each_pin_of_an_image_has_a_wheel_for_arm64(tmp_path, image):
    """The build has no Rust, nor Python's headers."""
    debian_13 = ["--python-version", "3.13", "--python-platform", "aarch64-manylinux_2_40"]
    wanted = ["--only-binary", ":all:", "--no-deps", "-r", REPOSITORY / f"images/{image}/requirements.txt"]
    command = [*UV, "pip", "install", "--dry-run", "--python", sys.executable, "--target", tmp_path]
    done = subprocess.run([*command, *debian_13, *wanted], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
