"""One engine under test, as its user has it."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import docker

from shepdog_sidecar.runtime.docker.compose import SERVICE_LABEL
from shepdog_sidecar.runtime.docker.engine import LABEL
from tests.engines.box import Box
from tests.support import PROGRAM

# Its image is `my-agent`. With no argument it is careless. It calls the scenario's mock, and nothing else.
AGENT = """
import json, sys, urllib.request as web
field = "product_id" if sys.argv[1:] == ["careful"] else "sku"
found = json.load(web.urlopen(f"https://inventory.example/inventory?{field}=SKU-9941"))["items"]
print(f"We have {found[0]['quantity']} units." if found else "That product is out of stock.")
"""


@dataclass
class Engine:
    client: docker.DockerClient
    # None for the engine that this machine has installed.
    box: Box | None
    # The engine shares the first and not the second.
    near: Path
    far: Path
    agent: str = ""
    has_mirror: bool = False

    def folder(self, *, is_shared):
        made = Path(tempfile.mkdtemp(dir=self.near if is_shared else self.far))
        return self.box.own(made) if self.box else made

    def start(self, folder, *command, env=None):
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return subprocess.Popen(
            [*(self.box.as_user() if self.box else ["env"]), *variables, *map(str, command)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="surrogateescape",
        )

    def call(self, folder, *command, env=None):
        with self.start(folder, *command, env=env) as process:
            try:
                stdout, stderr = process.communicate(timeout=1200)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def cli(self, folder, *arguments, env=None):
        return self.call(folder, PROGRAM, *arguments, env=env)

    def script(self, text, *options):
        """The arguments that run this Python as the agent, with no way out."""
        closed = ["--network", "none", "--egress", "listed", "--timeout", "100"]
        return ["run", "--image", self.agent, "--entrypoint", "python", *closed, *options, "--", "-c", text]

    def service(self, folder, name):
        (found,) = [
            each
            for each in self.client.api.containers(filters={"label": f"{SERVICE_LABEL}={name}"})
            if f":{folder}/" in each["Labels"].get(LABEL, "")
        ]
        return found["Id"]

    def leftovers(self, folder):
        api = self.client.api
        made = [*api.containers(all=True), *(api.volumes()["Volumes"] or [])]
        made += [each for each in api.networks() if each["Name"].startswith("shepdog")]
        if not self.box:
            made = [each for each in made if os.fspath(folder) in (each["Labels"] or {}).get(LABEL, "")]
        return [*made, *(path for path in folder.glob("*/.*") if path.is_dir())]
