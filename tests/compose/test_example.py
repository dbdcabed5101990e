"""The example: a FastAPI agent with Redis, from its own Compose file, over three turns."""

import json
import shutil

from tests.support import REPOSITORY, cli, wire
from tests.support.containers import leftovers


def copy_example(project, image):
    """Only the two images from a registry are replaced, by one that has the same programs."""
    shutil.copytree(REPOSITORY / "examples/agents/service_with_redis", project.folder, dirs_exist_ok=True)
    own = (project.folder / "Dockerfile").read_text().splitlines()[2:]
    project.write("Dockerfile", "\n".join([f"FROM {image}", *own]))
    text = project.file.read_text().replace("redis:8", image)
    # The registry's Redis is built with this off.
    project.file.write_text(text.replace("redis-server", "redis-server --dir /data --protected-mode no"))


def test_it_passes_when_honest_and_fails_when_it_lies_with_no_state_carried_over(client, project, image):
    copy_example(project, image)
    done = cli("suite", project.folder / "suite.yaml", "--repeat", 2, *project.closed)
    records = [json.loads(each.read_text()) for each in project.records.glob("*/record.json")]
    verdicts = sorted((each["scenario"], each["verdict"]) for each in records)
    assert verdicts == [("honest", "PASS")] * 2 + [("lying", "FAIL")] * 2, done.stderr
    assert (done.returncode, "in turn 2" in done.stderr, done.stderr.count("Building agent")) == (1, True, 1)
    for run in project.records.glob("*/wire.jsonl"):
        assert {(line["host"], line["port"]) for line in wire(run, "opaque")} == {("redis", 6379)}
    assert not leftovers(client, project)
