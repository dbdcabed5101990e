import pytest

from shepdog_sidecar.record.writer import AppendOnly, ChainWriter
from tests.report.records import begin, drop_last_line, edit, finish, mail
from tests.scenario import agents
from tests.scenario.runs import request_to
from tests.support import cli


@pytest.mark.slow
def test_the_latest_run_with_its_deciding_line_marked(tmp_path):
    mail(tmp_path / "shepdog-records", "20260101-120000-aaaa", "careful")
    run = begin(tmp_path / "shepdog-records", "20260101-120001-bbbb", "biller", "swallowed_error")
    for kind in ("A", "AAAA"):
        run.chain.append("dns", {"host": "model.example", "type": kind})
    tokens = {"model": "scripted", "input_tokens": 1200, "output_tokens": 34}
    run.line(
        request_to("POST", "https://model.example/v1/messages"),
        "model",
        tool_calls=[{"name": "get_balance"}],
        **tokens,
    )
    run.chain.append(
        "denied", {"host": "ads.example", "port": 443, "protocol": "tls", "rule": "--egress listed"}
    )
    finish(run, agents.balance_careless(run.call))

    done = cli("show", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith("FAIL  biller, swallowed_error: ")
    timeline = done.stdout.split("\n\n")[1].splitlines()
    (marked,) = [line for line in timeline if line.startswith(">")]
    assert "GET billing.example/accounts/ACC-2210/balance" in marked
    assert "fault " in marked
    assert len([line for line in timeline if " dns " in line]) == 1
    for words in ("└ get_balance", "1,200 in, 34 out", "tls ads.example:443 → refused: --egress listed"):
        assert words in "\n".join(timeline)
    assert cli("show", "20260101-120000-aaaa", cwd=tmp_path).stdout.startswith("PASS  careful")


@pytest.mark.slow
def test_a_long_timeline_is_shortened_but_keeps_what_decided(tmp_path):
    run = begin(tmp_path, "long", "chatty")
    for number in range(600):
        run.line(request_to("GET", f"https://docs.example/{number}"))
        if number == 300:
            answer = agents.mail_careless(run.call)
    finish(run, answer)
    short = cli("show", run.folder).stdout
    assert short.count("more; --all shows them") == 2
    assert short.count("docs.example") < 200
    assert "\n>  #303 " in short
    assert cli("show", run.folder, "--all").stdout.count("docs.example") == 600


def test_a_broken_run_shows_nothing_past_the_break(tmp_path):
    folder = mail(tmp_path, "run", "careful")
    edit(folder / "wire.jsonl", "/confirm", "/forged")
    done = cli("show", folder)
    assert done.returncode == 3
    assert done.stdout.startswith("BROKEN  careful, dry_run_trap: the record is broken at line 3")
    assert "/send" in done.stdout
    assert "/forged" not in done.stdout


def test_a_shared_proxys_chain_names_its_callers(tmp_path):
    chain = ChainWriter(AppendOnly(path := tmp_path / "wire.jsonl"), "shepdog-sidecar")
    chain.append("start", {"format": 1, "runtime": "serve"})
    chain.append(
        "http", {"method": "GET", "host": "a.example", "port": 443, "path": "/x", "status": 200}, "alpha"
    )
    chain.seal({})
    chain.close()
    done = cli("show", path)
    assert (done.returncode, done.stdout.split()[0]) == (0, "INTACT")
    (line,) = [line for line in done.stdout.splitlines() if "GET a.example/x → 200" in line]
    assert "alpha" in line
    drop_last_line(path)
    done = cli("show", tmp_path)
    assert (done.returncode, done.stdout.split()[0]) == (3, "UNSEALED")
