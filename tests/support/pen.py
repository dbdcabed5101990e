"""Running a Python script as the agent, in either runtime."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.support import PROGRAM, wire


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    folder: Path | None

    @property
    def record(self):
        return json.loads((self.folder / "record.json").read_text())

    @property
    def said(self):
        """The agent's last line of output, as JSON."""
        assert self.stdout, self.stderr
        return json.loads(self.stdout.splitlines()[-1])

    def lines(self, kind=None):
        return wire(self.folder, kind)

    def stored(self):
        """Every byte in the run's folder."""
        return b"".join(path.read_bytes() for path in self.folder.iterdir())


class Pen:
    def __init__(self, folder, image=None):
        """With no image, the local runtime."""
        self.image = image
        self.folder = folder
        self.records = folder / "records"

    def arguments(self, script, *options):
        """Nothing can leave unless the options say so: egress is listed, and Docker gives no network."""
        where = ["--image", self.image, "--entrypoint", "python"] if self.image else ["--local"]
        closed = ["--egress", "listed", *(["--network", "none"] if self.image else [])]
        command = [*([] if self.image else [sys.executable]), "-c", textwrap.dedent(script)]
        return [*where, "--records", str(self.records), *closed, *map(str, options), "--", *command]

    def start(self, script, *options, env=None):
        return subprocess.Popen(
            [PROGRAM, "run", *self.arguments(script, *options)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def finish(self, process, before=()):
        stdout, stderr = process.communicate(timeout=240)
        new = [run for run in self.runs() if run not in before]
        named = [run for run in new if run.name in stderr]
        return Run(process.returncode, stdout, stderr, next(iter(named or new), None))

    def run(self, script, *options, env=None):
        before = self.runs()
        return self.finish(self.start(script, *options, env=env), before)

    def runs(self):
        return [path.parent for path in self.records.glob("*/wire.jsonl")]
