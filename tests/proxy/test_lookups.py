"""SRV and TXT questions are answered for allowed names, and no other question leaves."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PROGRAM

# dnspython is what pymongo asks with.
ASK = """
    import json, dns.resolver
    def ask(question):
        try:
            return sorted(each.to_text() for each in dns.resolver.resolve(*question.split(), lifetime=60))
        except dns.exception.DNSException as error:
            return type(error).__name__
    print(json.dumps({each: ask(each) for each in %r}))
    raise SystemExit(1)
"""
LET_OUT = {
    "_mongodb._tcp.db.example SRV": ["0 0 27017 node.db.example."],
    "db.example TXT": ['"replicaSet=rs0"'],
    "large.db.example TXT": [f'"{letter * 250}"' for letter in "abc"],
    "none.db.example TXT": "NXDOMAIN",
}
REFUSED = ["_mongodb._tcp.other.example SRV", "_stolen._tcp.api.example SRV", "stolen.api.example TXT"]
REFUSED += ["secret.db.example TXT", r"a\032b.db.example TXT"]
KEPT_IN = ["db.example MX", "db.example NULL", "_grpc_config.db.example TXT", "mapped.db.example TXT"]


@pytest.mark.slow
@pytest.mark.parametrize("egress", ["listed", "open"])
def test_only_questions_about_allowed_names_leave_and_each_is_recorded(local_pen, tmp_path, egress):
    again = "_MongoDB._tcp.DB.example SRV"
    rules = ["--allow", "db.example", "--allow", "*.db.example:27017", "--allow", "api.example"]
    rules += ["--deny", "secret.db.example", "--add-host", "mapped.db.example:127.0.0.1", "--egress", egress]
    arguments = local_pen.arguments(ASK % [*LET_OUT, again, *REFUSED, *KEPT_IN], *rules)
    alone = ["unshare", "-rnm", sys.executable, "-P", Path(__file__).with_name("lone_resolver.py"), "asked"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    run = local_pen.finish(subprocess.Popen([*alone, PROGRAM, "run", *arguments], cwd=tmp_path, **pipes))
    unanswered = dict.fromkeys([*REFUSED, *KEPT_IN], "NoAnswer")
    assert run.said == {**LET_OUT, again: LET_OUT["_mongodb._tcp.db.example SRV"], **unanswered}
    assert set((tmp_path / "asked").read_text().replace(". ", " ").splitlines()) == set(LET_OUT)
    assert {f"{line['host']} {line['type']}" for line in run.lines("dns") if line.get("sent")} == set(LET_OUT)
    assert [line["host"] for line in run.lines("denied")] == [each.split()[0] for each in REFUSED]
    assert "Add --allow other.example to have it looked up" in " ".join(run.stderr.split())
