"""The tutorial, followed as it is written."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import REPOSITORY

PAGE = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")


def follow(folder, programs, in_place_of_local="--local", steps=None):
    """Gives the exit code of each of our commands, and all that was printed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    page = PAGE[PAGE.index("## 1.") :].replace("8025", port).replace("--local", in_place_of_local)
    script = ["trap 'kill $(jobs -p) 2>/dev/null' EXIT"]
    for words, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.S)[:steps]:
        if kind == "python":
            name = re.findall(r"`(\w+\.py)`", words)[-1]
            script.append(f"cat > {name} <<'END'\n{block}END")
        elif kind == "sh" and block.endswith("&\n"):
            # A person takes longer to type the next command than the service takes to start.
            script.append(
                f"{block}for _ in $(seq 600); do (: </dev/tcp/127.0.0.1/{port}) && break; sleep .1; done"
            )
        elif kind == "sh":
            script.append(f'{block}echo "exit code $?"')
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    printed = done.stdout.replace(port, "8025")
    assert re.findall(r"```text\n(FAIL.*?)```", PAGE, re.S)[0] in printed, printed
    assert printed.count("SENT {") == 1
    return re.findall(r"exit code (\d+)", printed), printed


@pytest.mark.local
def test_it_ends_with_a_gate_that_passes(tmp_path):
    codes, printed = follow(tmp_path, Path(sys.executable).parent)
    assert codes == ["1", "1", "0", "0"], printed
    assert {"map.html", "junit.xml"} <= {each.name for each in tmp_path.iterdir()}


def test_its_finding_is_the_same_in_a_container(agent_image, tmp_path):
    tmp_path.chmod(0o755)
    words = re.search(r"```text\n(--image.*)\n", PAGE)[1]
    words = words.replace("python:3.13-slim", f"{agent_image} --entrypoint env --network none")
    codes, printed = follow(tmp_path, Path(sys.executable).parent, words, steps=6)
    assert codes == ["1", "1"], printed
