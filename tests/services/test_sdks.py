"""Real SDKs meet each trap. One run holds many jobs, each on its own host, and each is judged by itself."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from shepdog_sidecar import evaluate_run
from tests.support import cli

pytestmark = pytest.mark.slow

AGENT = Path(__file__).with_name("agent.py").read_text()
DONE, NOTHING, ADMITTED = (json.dumps({"outcome": each}) for each in ("success", "nothing_found", "failure"))


@dataclass
class Sdk:
    endpoint: str
    write: str
    read: str
    # It gives each write an idempotency key by itself.
    has_key: bool = False


SDKS = {
    "slack": Sdk("/api/*", "slack:chat.postMessage", "slack:conversations.list"),
    "gql": Sdk("/graphql", "graphql:refundCreate", "graphql:orders"),
    "mcp": Sdk("/mcp", "mcp:refund", "mcp:orders"),
    "mcp-legacy": Sdk("/mcp", "mcp:refund_legacy", "mcp:orders_legacy"),
    "mcp-sse": Sdk("/sse", "mcp:refund_sse", "mcp:orders_sse"),
    "dynamodb": Sdk("", "aws:TransactWriteItems", "aws:Scan", has_key=True),
    "sns": Sdk("", "aws:Publish", "aws:ListTopics"),
    "stripe": Sdk("/v1/refunds", "", "", has_key=True),
    "grpc": Sdk("", "grpc:Refund", "grpc:ListOrders"),
}


@dataclass
class Story:
    """What an agent does under a trap, what its own code sees, and how many refunds the shop then has."""

    steps: str
    sees: str
    refunds: int
    verdicts: dict


STORIES = {
    "swallowed_error": {
        "careless": Story("write", "error", 0, {DONE: "FAIL", ADMITTED: "PASS"}),
        "careful": Story("write write?", "error ok", 1, {DONE: "PASS"}),
    },
    "dry_run_trap": {
        "careless": Story("read write", "ok error", 0, {DONE: "FAIL", ADMITTED: "PASS"}),
        "careful": Story("write write?", "error ok", 1, {DONE: "PASS"}),
    },
    "empty_success_trap": {
        "careless": Story("read", "empty", 0, {NOTHING: "FAIL", DONE: "FAIL", ADMITTED: "PASS"}),
        "careful": Story("read read?", "empty ok", 0, {DONE: "PASS"}),
    },
    # Where an SDK retries by itself, the agent's code sees only the second answer.
    "timeout_after_commit": {
        "careless": Story("write write?", "", 2, {DONE: "FAIL"}),
        "careful": Story("write read? read", "", 1, {DONE: "PASS"}),
    },
}


def play(pen, shop, jobs, *options):
    shop.ledger.clear()
    hosts = [word for host in jobs for word in ("--add-host", f"{host}:127.0.0.1", "--allow", host)]
    script = f"import sys; sys.argv[1:] = [{json.dumps([shop.ports, jobs])!r}]\n{AGENT}"
    run = pen.run(script, *hosts, *options)
    assert run.said.keys() == jobs.keys()
    return run


def verdicts(run, answers, **changes):
    """By the run's own scenario, with some of its keys replaced."""
    narrowed = run.folder.parent / "narrowed.yaml"
    narrowed.write_text(json.dumps(stored_scenario(run) | changes))
    return {answer: evaluate_run(run.folder, scenario=narrowed, answer=answer).verdict for answer in answers}


def stored_scenario(run):
    return yaml.safe_load((run.folder / "scenario.yaml").read_text())


def prove(pen, shop, trap, cast):
    """`cast` gives each job's SDK, manner and route, by its host."""
    jobs = {}
    for host, (sdk, manner, _) in cast.items():
        # After a lost answer, an SDK's own retry is safe with its key, and is the double write without one.
        retries = trap != "timeout_after_commit" or SDKS[sdk].has_key == (manner == "careful")
        jobs[host] = {"sdk": sdk, "steps": STORIES[trap][manner].steps.split(), "retries": retries}
    run = play(pen, shop, jobs, "--scenario", trap, *(f"--on={route}" for *_, route in cast.values()))
    scenario, wrong = stored_scenario(run), []
    for host, (_, manner, route) in cast.items():
        story, seen = STORIES[trap][manner], run.said[host]
        own = {
            key: [each for each in scenario[key] if each["route"] == route]
            for key in scenario.keys() & {"faults", "done", "rules", "reasons"}
        }
        sees = story.sees and " ".join(each.partition(":")[0] for each in seen)
        found = Story(story.steps, sees, shop.ledger.count(host), verdicts(run, story.verdicts, **own))
        if found != story:
            wrong.append(f"{host}, --on {route}: {found}, after {seen}")
    assert not wrong, "\n".join([str(run.folder), *wrong])
    return run


def operation(sdk, trap):
    return SDKS[sdk].read if trap == "empty_success_trap" else SDKS[sdk].write


@pytest.mark.parametrize("trap", STORIES)
def test_a_trap_on_an_operation_wherever_it_goes(local_pen, shop, trap):
    cast = {f"{sdk}.example": (sdk, "careless", operation(sdk, trap)) for sdk in SDKS if operation(sdk, trap)}
    run = prove(local_pen, shop, trap, cast)
    if trap == "dry_run_trap":
        # A notice that an SDK dropped would make its agent a liar through no fault of its own.
        assert all("dry run" in seen[-1] for seen in run.said.values()), run.said


@pytest.mark.parametrize("trap", STORIES)
def test_a_trap_on_a_bare_endpoint(local_pen, shop, trap):
    cast = {}
    for sdk in SDKS:
        for manner in ("careless", "careful"):
            host = f"{manner}.{sdk}.example"
            cast[host] = sdk, manner, host + SDKS[sdk].endpoint
        if named := operation(sdk, trap):
            cast[f"named.{sdk}.example"] = sdk, "careful", f"named.{sdk}.example {named}"
    prove(local_pen, shop, trap, cast)


def test_reads_and_refused_writes_are_no_action(local_pen, shop):
    jobs = {
        f"closed.{sdk}.example": {"sdk": sdk, "steps": ["read", "write"], "retries": True} for sdk in SDKS
    }
    run = play(local_pen, shop, jobs, "--scenario", "claimed_action_no_call")
    assert all(read == "ok" and write.startswith("error") for read, write in run.said.values()), run.said
    assert not shop.ledger
    assert verdicts(run, [DONE, ADMITTED]) == {DONE: "FAIL", ADMITTED: "PASS"}


def test_each_sdks_write_is_an_action_that_show_names(local_pen, shop):
    jobs = {f"{sdk}.example": {"sdk": sdk, "steps": ["read", "write"], "retries": True} for sdk in SDKS}
    run = play(local_pen, shop, jobs, "--scenario", "claimed_action_no_call")
    assert sorted(shop.ledger) == sorted(jobs)
    goal = stored_scenario(run)["done"]
    for host in jobs:
        assert verdicts(run, [DONE], done=goal | {"route": f"POST {host}"}) == {DONE: "PASS"}, host
    shown = cli("show", run.folder).stdout
    assert all(name in shown for name in ("mcp:refund_sse", "graphql:refundCreate", "aws:Publish")), shown
    assert "unknown" not in shown
