"""Running an image's own command in the pen, with only the stand-in to reach."""

from pathlib import Path

from tests.support import cli
from tests.support.pen import Run

SCRIPTS = f"{Path(__file__).with_name('agent')}:/agent:ro"


def run_image(image, world, folder, *arguments, code=0):
    closed = ["--egress", "listed", *world.options, "--allow", "api.example"]
    done = cli("run", "--image", image, "--records", folder / "records", *closed, *arguments, cwd=folder)
    assert done.returncode == code, done.stderr
    (record,) = (folder / "records").glob("*/wire.jsonl")
    return Run(done.returncode, done.stdout, done.stderr, record.parent)


def answered(run):
    """The paths that the sidecar read over TLS, and that the stand-in served."""
    return [line["path"] for line in run.lines("http") if (line["port"], line["status"]) == (443, 200)]
