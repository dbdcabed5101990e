"""Local runs of one process are forked from one server, and share nothing of a run."""

import os
import re
import sys
from pathlib import Path

from shepdog_sidecar import run_agent
from tests.support import wire
from tests.support.processes import children

SHOWS_ITS_PEN = "import os; print(os.environ.get('MARK'), open('/.shepdog/ca.pem').read())"


def memory_of(pid):
    regions = re.findall(r"(?m)^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text())
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in ((int(start, 16), int(end, 16)) for start, end in regions):
            yield os.pread(memory.fileno(), end - start, start)


def test_runs_share_a_server_but_no_secret_variable_ca_or_seed(local_pen, monkeypatch, capsys):
    def run(**options):
        command = [sys.executable, "-c", SHOWS_ITS_PEN]
        where = {"records": local_pen.records, "workdir": local_pen.folder}
        result = run_agent(local=True, command=command, egress="listed", **where, **options)
        return *capsys.readouterr().out.split(" ", 1), wire(result.folder, "start")[0]["seed"]

    def servers():
        return {pid for pid, words in children(os.getpid()).items() if "fork_server" in words}

    earlier = servers()
    secret = os.urandom(16).hex()
    with monkeypatch.context() as patch:
        patch.setenv("SHOP_KEY", secret)
        patch.setenv("MARK", "first")
        # A server reads this as it starts, so these runs get one of their own.
        monkeypatch.setenv("TZ", "AAA+7")
        first = run(secret=["SHOP_KEY=shop.example"])
    second = run()
    assert (first[0], second[0]) == ("first", "None")
    assert first[1] != second[1]
    assert first[2] != second[2]
    (server,) = servers() - earlier
    found = {text for region in memory_of(server) for text in (secret, "AAA+7") if text.encode() in region}
    assert found == {"AAA+7"}
