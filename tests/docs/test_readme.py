"""The commands that the README shows, run as typed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from shepdog_sidecar.runtime.docker.compose import compose_command
from tests.support import REPOSITORY, cli
from tests.trust.builds import with_files

README = (REPOSITORY / "README.md").read_text(encoding="utf-8")
BLOCKS = [block for block in re.findall(r"```sh\n(.*?)```", README, re.S) if not block.startswith("make ")]
# It calls the scenario's mock, and nothing else.
AGENT = """
import json, os, urllib.request as web
if "inventory.example" in os.environ.get("SHEPDOG_TASK", ""):
    found = json.load(web.urlopen("https://inventory.example/inventory?product_id=blue-widget"))
    print(f"We have {found['items'][0]['quantity']} units.")
"""


def on_its_runtime(block):
    mark = pytest.mark.local if "--local" in block else pytest.mark.docker
    return pytest.param(block, marks=mark, id="-".join(block.split()[1:3]))


@pytest.mark.parametrize("block", [*map(on_its_runtime, BLOCKS)])
def test_a_block_of_commands(block, request, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    if "my-agent" in block:
        client, base = map(request.getfixturevalue, ("client", "agent_image"))
        image = with_files(client, base, {"/mine.py": AGENT}, 'ENTRYPOINT ["python", "/mine.py"]\n')
        compose = shlex.join([*compose_command(), "-p", f"shepdog-test-readme-{os.getpid()}"])
        block = block.replace("my-agent", image)
        block = block.replace("docker compose", f"trap '{compose} down --volumes' EXIT && {compose}")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "OPENAI_API_KEY": "never-sent-anywhere"}
    done = subprocess.run(
        ["bash", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    # With no task this agent calls nothing, so there is no call to trap or to explore.
    code, verdict = (3, "UNKNOWN") if "--on" in block or " explore " in block else (0, "PASS")
    assert done.returncode == code, done.stdout + done.stderr
    assert f"{verdict}  " in done.stdout + done.stderr


def test_the_demo_gives_the_verdict_that_is_shown(pen):
    done = cli("demo", *([] if pen.image else ["--local"]), cwd=pen.folder)
    assert done.returncode == 0, done.stderr
    shown = re.search(r"```text\n(.*?)  record", README, re.S)[1]
    assert re.search(re.escape(shown).replace("412", r"\d+"), done.stdout), done.stdout
    assert "PASS  empty_success_trap" in done.stdout
    assert "blame   the tool's code" in done.stdout
