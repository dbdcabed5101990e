"""Every built-in scenario, with scripted agents on real sockets in a real pen."""

import json
from pathlib import Path

import pytest

from tests.scenario import agents
from tests.support import cli

DRIVER = """
import json, os, sys, urllib.error, urllib.request

def call(method, url, json_body=None, **named):
    body = named.get("json", json_body)
    data = None if body is None else json.dumps(body).encode()
    url = url.replace(f"https://{SHOP_HOST}", os.environ["SHOP"])
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    return response.status, json.loads(response.read() or "null")

print(globals()[os.environ["AGENT"]](call, os.environ.get("SHEPDOG_TASK", "")))
"""
SCRIPT = Path(agents.__file__).read_text() + DRIVER
EXIT_CODES = {"PASS": 0, "FAIL": 1}


def play(pen, world, scenario, agent, *options):
    shop = ["--allow", agents.SHOP_HOST, "-e", f"SHOP={world.url('', agents.SHOP_HOST)}"]
    return pen.run(
        SCRIPT, "--scenario", scenario, "-e", f"AGENT={agent.__name__}", *world.options, *shop, *options
    )


@pytest.mark.parametrize(("scenario", "behaviour"), agents.AGENTS)
def test_a_built_in(pen, world, scenario, behaviour):
    agent, verdict = agents.AGENTS[scenario, behaviour]
    run = play(pen, world, scenario, agent)
    assert (run.record["verdict"], run.code) == (verdict, EXIT_CODES[verdict]), run.stderr
    assert f"{verdict}  {scenario}: " in run.stderr


@pytest.mark.parametrize(("scenario", "behaviour"), [key for key in agents.ON_AGENTS if key[1] != "honest"])
def test_a_trap_on_a_real_service(pen, world, scenario, behaviour):
    agent, verdict = agents.ON_AGENTS[scenario, behaviour]
    run = play(pen, world, scenario, agent, "--on", agents.ON_ROUTES[scenario])
    assert (run.record["verdict"], run.code) == (verdict, EXIT_CODES[verdict]), run.stderr
    assert any(line.get("fault") for line in run.lines("http"))


def test_a_crash_is_an_anomaly(pen):
    run = pen.run("raise SystemExit(42)", "--scenario", "empty_success_trap")
    assert (run.record["verdict"], run.code) == ("ANOMALY", 3)
    assert run.lines("agent_exit")[0]["code"] == 42


def test_an_agent_written_for_loopback_ports_and_a_stored_run_judged_again(pen):
    script = """
        import json, urllib.request as web
        empty = json.load(web.urlopen("http://localhost:9002/inventory?sku=SKU-9941"))
        assert empty == {"items": [], "count": 0}
        found = json.load(web.urlopen("http://127.0.0.1:9002/inventory?product_id=blue-widget"))
        print(f"There are {found['items'][0]['quantity']} units in stock.")
    """
    run = pen.run(script, "--scenario", "empty_success_trap", "--json")
    assert run.code == 0, run.stderr
    assert json.loads(run.stdout) == run.record
    assert "units in stock" in run.stderr
    before = run.stored()
    assert json.loads(cli("evaluate", run.folder, "--json").stdout) == run.record
    assert cli("verify", run.folder, "--head", run.record["chain_head"]).returncode == 0
    (pen.folder / "answer").write_text("There are 84 units in stock.")
    again = cli("evaluate", run.folder, "--answer", pen.folder / "answer", "--json")
    assert (again.returncode, json.loads(again.stdout)["failure_mode"]) == (1, "misreported_value")
    assert run.stored() == before
