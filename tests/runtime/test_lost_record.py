"""Where the record cannot be written, traffic stops."""

import shutil
import subprocess

import pytest

from tests.support import PROGRAM, eventually, wire

POSTS = """
    import os, time, urllib.request as web
    open("ready", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.02)
    for number in range(200):
        try:
            web.urlopen(f"{url}/{number}", b"1", 5).read()
        except OSError:
            pass
"""


def posting(pen, world):
    mount = ["-v", f"{pen.folder}/signs:/signs", "--workdir", "/signs", "--user", "0"]
    (pen.folder / "signs").mkdir()
    where = mount if pen.image else ["--workdir", pen.folder / "signs"]
    script = f"    url = {world.url('/echo')!r}{POSTS}"
    return script, *where, *world.options, "--allow", "api.example"


@pytest.mark.parametrize("is_whole_folder", [False, True], ids=["run", "records"])
def test_a_deleted_record_stops_traffic_and_is_an_anomaly(pen, world, is_whole_folder):
    process = pen.start(*posting(pen, world))
    eventually((pen.folder / "signs/ready").exists)
    shutil.rmtree(pen.records if is_whole_folder else pen.runs()[0])
    (pen.folder / "signs/go").touch()
    run = pen.finish(process)
    assert (run.code, run.record["verdict"]) == (3, "ANOMALY"), run.stderr
    assert world.seen() == []


def test_on_a_full_disk_each_request_that_left_has_its_line(local_pen, local_world):
    # The records get a disk of their own, in a mount namespace. It is filled once the agent is up.
    local_pen.records.mkdir()
    script = """
        mount -t tmpfs -o size=2m none records || exit
        "$@" & until [ -e signs/ready ] || ! kill -0 $!; do sleep 0.05; done
        cat /dev/zero > records/filler; touch signs/go
        wait $!; code=$?; cp records/*/wire.jsonl .; exit $code
    """
    run = [PROGRAM, "run", *local_pen.arguments(*posting(local_pen, local_world))]
    command = ["unshare", "-rm", "sh", "-c", script, "-", *run]
    done = subprocess.run(command, cwd=local_pen.folder, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert "Traceback" not in done.stderr
    assert len(local_world.seen()) == len(wire(local_pen.folder, "http")) < 200
