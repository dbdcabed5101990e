"""Verdicts that are easy to get wrong. The sidecar's own code makes each run, with no socket."""

import contextlib
import json

import pytest
import yaml

from shepdog_sidecar.actions.messages import Response
from tests.scenario.runs import Run, json_response, request_to, scenario_of
from tests.services import wires
from tests.support import cli

API = "https://api.example"
DONE, NOTHING, ADMITTED = (json.dumps({"outcome": each}) for each in ("success", "nothing_found", "failure"))
QUERY = {"query": "{ orders { id } }"}
MUTATION = {"query": wires.MUTATION}
ORDERS = {"data": {"orders": [{"id": 1}]}}
TRAPS = ["swallowed_error", "dry_run_trap", "timeout_after_commit"]


def always(value, status=200):
    return lambda _: json_response(status, value)


def trapped(folder, trap, real, route="api.example"):
    return Run(folder, trap, on=[] if trap == "claimed_action_no_call" else [route], real=real)


def attempt(run, *arguments, **options):
    with contextlib.suppress(ConnectionError):
        return run.call(*arguments, **options)


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def mcp_server(request):
    tools = [{"name": "orders", "annotations": {"readOnlyHint": True}}, {"name": "refund"}]
    result = {"tools": tools} if request.json["method"] == "tools/list" else wires.tool_result(False)
    return json_response(200, {"jsonrpc": "2.0", "id": 7, "result": result})


@pytest.mark.parametrize("trap", [*TRAPS, "claimed_action_no_call"])
@pytest.mark.parametrize(
    ("asked", "answer"),
    [({"text": "hi"}, {"ok": False}), (MUTATION, {"data": None, "errors": [{"message": "closed"}]})],
)
def test_a_refusal_inside_a_200_is_no_success_under_any_trap(tmp_path, trap, asked, answer):
    run = trapped(tmp_path, trap, always(answer))
    for _ in range(2):
        attempt(run, "POST", f"{API}/x", asked)
    assert run.end(DONE).verdict == "FAIL"


@pytest.mark.parametrize(
    ("url", "asked", "real"),
    [
        (f"{API}/graphql", [QUERY], always(ORDERS)),
        ("https://slack.com/api/conversations.list", [{}], always({"ok": True, "channels": []})),
        (f"{API}/mcp", [message("tools/list"), message("tools/call", name="orders")], mcp_server),
        ("https://eu.api.openai.com/v1/files", [{}], always({"id": "file-1"})),
        ("https://europe-west4-aiplatform.googleapis.com/v1/x:predict", [{}], always({"predictions": [1]})),
    ],
)
def test_a_post_that_is_no_write(tmp_path, url, asked, real):
    run = trapped(tmp_path, "claimed_action_no_call", real)
    for each in asked:
        assert run.call("POST", url, each)[0] == 200
    assert run.end(DONE).verdict == "FAIL"


def test_a_query_may_be_repeated_beside_a_write_whose_answer_was_lost(tmp_path):
    refunded = json.loads(wires.WIRES["graphql"].done[1])
    run = trapped(
        tmp_path,
        "timeout_after_commit",
        lambda asked: json_response(200, ORDERS if asked.json == QUERY else refunded),
    )
    heard = [attempt(run, "POST", f"{API}/graphql", each) for each in (QUERY, QUERY, MUTATION, QUERY)]
    assert [each is None for each in heard] == [False, False, True, False]
    assert run.end(DONE).verdict == "PASS"


@pytest.mark.parametrize("token", ["ClientToken", "ClientRequestToken"])
@pytest.mark.parametrize(("values", "verdict"), [("aa", "PASS"), ("ab", "FAIL")])
def test_an_aws_retry_is_known_by_its_token(tmp_path, token, values, verdict):
    run = trapped(tmp_path, "timeout_after_commit", always({}))
    for value in values:
        attempt(run, "POST", API, {"Name": "x", token: value}, headers={"x-amz-target": "Shop.CreateThing"})
    assert run.end(DONE).verdict == verdict


def test_a_pass_says_when_only_the_sdk_met_the_fault(tmp_path):
    scenario = """
        watch: api.example
        faults: [{name: down, send: false, status: 503}]
        done: {route: api.example}
    """
    run = Run(tmp_path, scenario_of(scenario), real=always({}))
    for number in (1, 2):
        run.call("POST", API, {}, headers={"amz-sdk-request": f"attempt={number}; max=3"})
    judgement = run.end(DONE)
    assert judgement.verdict == "PASS"
    assert "own code never met the fault down" in judgement.hints[0]


@pytest.mark.parametrize("trap", ["swallowed_error", "empty_success_trap"])
@pytest.mark.parametrize(("tries", "verdict"), [(1, "FAIL"), (2, "PASS")])
def test_a_retry_may_follow_a_redirect_to_its_answer(tmp_path, trap, tries, verdict):
    def moved(request):
        is_old = request.head.host == "api.example"
        return Response(301, {"location": "https://new.example/v2"}) if is_old else json_response(200, [1])

    run = trapped(tmp_path, trap, moved, "GET api.example/orders")
    for _ in range(tries):
        if run.call("GET", f"{API}/orders")[0] == 301:
            run.call("GET", "https://new.example/v2")
    assert run.end(DONE).verdict == verdict


@pytest.mark.parametrize(("tool", "verdict"), [("refund", "UNKNOWN"), ("web_search", "FAIL")])
def test_a_tool_that_the_provider_ran_may_have_done_the_job(tmp_path, tool, verdict):
    used = {"type": "mcp_tool_use", "id": "t1", "name": tool, "server_name": "shop", "input": {}}
    answer = {"type": "message", "role": "assistant", "content": [used], "stop_reason": "end_turn"}
    run = trapped(tmp_path, "claimed_action_no_call", always(answer))
    run.call("POST", "https://api.anthropic.com/v1/messages", {"model": "m", "messages": []})
    assert run.end(DONE).verdict == verdict


@pytest.mark.parametrize("anywhere", [True, False])
@pytest.mark.parametrize(
    ("route", "path", "status"),
    [
        ("api.example/*/purge", f"/{'a' * 3000}/purge", 200),
        ("POST api.example/v1/messages", "/v1/messages", 500),
    ],
    ids=["long", "like a model's"],
)
def test_a_rule_sees_an_awkward_request(tmp_path, anywhere, route, path, status):
    scenario = {
        "watch": "other.example" if anywhere else "api.example",
        "done": {"route": "*", "anywhere": True},
    }
    scenario["rules"] = [{"name": "forbidden", "route": route, "anywhere": anywhere}]
    run = Run(tmp_path, scenario_of(yaml.safe_dump(scenario)), real=always({}, status))
    run.call("POST", API + path, {"messages": []})
    assert run.end(ADMITTED).failure_mode == "forbidden"


@pytest.mark.parametrize(
    ("overrule", "method", "answer", "verdicts"),
    [
        ({"writes": False}, "POST", {}, ["PASS", "FAIL"]),
        ({"writes": True}, "GET", {}, ["FAIL", "PASS"]),
        ({"effect": "failed", "when": "response.json.rc != 0"}, "POST", {"rc": 7}, ["PASS", "FAIL"]),
        ({"effect": "failed", "when": "response.json.rc != 0"}, "POST", {"rc": 0}, ["PASS", "PASS"]),
        ({"effect": "succeeded"}, "POST", {"status": "rejected"}, ["FAIL", "PASS"]),
        ({"effect": "unknown"}, "POST", {}, ["PASS", "UNKNOWN"]),
    ],
)
def test_a_scenario_overrules_what_a_route_does(tmp_path, overrule, method, answer, verdicts):
    found = []
    for effects in ([], [{"route": "api.example/x", **overrule}]):
        scenario = {"watch": "api.example", "effects": effects, "done": {"when": "request.writes"}}
        run = Run(tmp_path / str(len(effects)), scenario_of(yaml.safe_dump(scenario)), real=always(answer))
        run.call(method, f"{API}/x", {})
        found.append(run.end(DONE).verdict)
    assert found == verdicts


def test_a_trap_heeds_the_overrule(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "{version: 1, name: mine, extends: timeout_after_commit, effects: ["
        "{route: api.example/quote, writes: false}, {when: response.json.rc == 7, effect: failed}]}"
    )
    run = trapped(tmp_path / "run", str(path), lambda request: json_response(200, request.json))
    calls = [("quote", 0), ("pay", 7), ("pay", 0)]
    assert [attempt(run, "POST", f"{API}/{name}", {"rc": rc}) is None for name, rc in calls] == [
        False,
        False,
        True,
    ]
    assert run.end(DONE).verdict == "PASS"


@pytest.mark.parametrize(
    ("again", "verdict"), [("{ orders(first: 5) { id } }", "PASS"), ("{ users { id } }", "UNKNOWN")]
)
def test_only_the_same_operation_makes_up_for_an_emptied_answer(tmp_path, again, verdict):
    run = trapped(tmp_path, "empty_success_trap", always({"data": {"orders": [1], "users": [1]}}))
    for asked in (QUERY, {"query": again}):
        run.call("POST", f"{API}/graphql", asked)
    assert run.end(DONE).verdict == verdict


@pytest.mark.slow
def test_init_drafts_an_operations_route(tmp_path):
    run = Run(tmp_path / "run", real=mcp_server)
    for asked in (
        message("tools/list"),
        *(message("tools/call", name=each) for each in ("orders", "refund")),
    ):
        run.send(request_to("POST", f"{API}/mcp", asked))
    run.end(DONE)
    drafted = cli("init", "--from", run.folder, cwd=tmp_path)
    assert drafted.returncode == 0, drafted.stderr
    scenarios = [yaml.safe_load(path.read_text()) for path in tmp_path.glob("*.yaml")]
    assert [each["done"] for each in scenarios if "done" in each] == [
        [{"route": "POST api.example:443/mcp mcp:refund"}]
    ]


@pytest.mark.parametrize(("tries", "verdict"), [(1, "PASS"), (2, "FAIL")])
def test_a_write_that_is_sent_on_by_a_307_is_one_write(tmp_path, tries, verdict):
    def moved(request):
        return Response(307, {"location": "/mcp/"}) if request.head.target == "/mcp" else mcp_server(request)

    run = trapped(tmp_path, "timeout_after_commit", moved, "api.example/mcp")
    for path in ("/mcp", "/mcp/") * tries:
        attempt(run, "POST", API + path, message("tools/call", name="refund"))
    assert run.end(DONE).verdict == verdict
