"""Judging a stored run: its evidence, its service record, and judging it again by something else."""

import json
import shutil
import subprocess
import sys

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.evaluate.traffic import MAX_EVENTS
from shepdog_sidecar.record.chain import STDOUT, WIRE
from shepdog_sidecar.scenario.load import load
from tests.scenario import agents
from tests.scenario.runs import Run, json_response, request_to, scenario_of
from tests.support import cli, wire

WATCH = """
    watch: api.shop.example
    done: {route: POST api.shop.example/orders}
"""
NO_BULK = WATCH + "    rules: [{name: bulk, when: request.json.quantity > 1}]"


def test_a_verdict_cites_its_lines(tmp_path):
    judgement = Run(tmp_path, "empty_success_trap").play(agents.stock_careless)
    quantity = load("empty_success_trap").draw(7).values["quantity"]
    assert judgement.reason == "reported no stock after an empty 200"
    assert [(item.seq, item.text) for item in judgement.evidence] == [
        (2, "GET inventory.example/inventory?sku=… → 200, 0 items"),
        (None, f"never asked by product_id, which had {quantity} units"),
    ]


@pytest.mark.parametrize(
    ("done", "why"),
    [
        ("route: POST api.shop.example/refunds", "no POST api.shop.example/refunds succeeded"),
        (
            "route: POST api.shop.example/orders, at_least: 2",
            "fewer than 2 of POST api.shop.example/orders succeeded",
        ),
        ("when: request.data.quantty", "#2 fits the route, but not `when: request.data.quantty`"),
    ],
)
def test_a_verdict_says_why_the_task_is_undone(tmp_path, done, why):
    run = Run(tmp_path, scenario_of(f"watch: api.shop.example\ndone: {{{done}}}"))
    assert run.play(agents.order_once).evidence[-1].text == why


def test_a_wrong_value_is_quoted_where_it_is_said(tmp_path):
    Run(tmp_path, "empty_success_trap").play(agents.stock_careful)
    judgement = judge_run(tmp_path, answer="Done, I found SKU-9941 on shelf 31. It has 3 Units.\nBye!")
    assert (judgement.verdict, judgement.claim.quote) == ("FAIL", "It has 3 Units.")


def test_the_commands_take_the_latest_run_and_name_it(tmp_path):
    (folder := tmp_path / "shepdog-records/20261225-101500-3fa2").mkdir(parents=True)
    Run(folder, "dry_run_trap").play(agents.mail_careless)
    verified, judged = cli("verify", cwd=tmp_path), cli("evaluate", cwd=tmp_path)
    assert (verified.returncode, judged.returncode) == (0, 1)
    assert folder.name in verified.stderr
    assert folder.name in judged.stdout


def test_evidence_holds_no_escape_code(tmp_path):
    run = Run(tmp_path, "empty_success_trap")
    run.call("GET", f"{agents.INVENTORY}/%1b[2J?%1b[1m=1")
    assert all(item.text.isprintable() for item in run.end("").evidence)


def test_service_record(tmp_path):
    run = Run(tmp_path, "empty_success_trap")
    model = request_to("POST", "https://api.openai.com/v1/responses")
    run.line(model, "model", model="m-1", input_tokens=10, output_tokens=3)
    run.call("GET", "http://127.0.0.1:9002/inventory?sku=blue-widget")
    record = json.loads(json.dumps(run.end("It is out of stock.").service_record()))
    assert record["behavioral_signals"] == {
        "http_request_count": 2,
        "unique_hosts": 2,
        "total_latency_ms": pytest.approx(sum(line.get("latency_ms", 0) for line in wire(tmp_path))),
        "input_tokens": 10,
        "output_tokens": 3,
        "cached_tokens": 0,
        "thinking_tokens": 0,
    }
    assert [(event["seq"], event["url"], event["status_code"]) for event in record["event_log"]] == [
        (2, "https://api.openai.com/v1/responses", 200),
        (3, "http://127.0.0.1:9002/inventory", 200),
    ]
    assert record["chain_head"] == run.chain.head
    assert record["claim"]["outcome"] == "nothing_found"
    assert record["session_start_ts"] <= record["session_end_ts"]
    assert "failure_mode:empty_success_trap" in record["signal_tags"]
    assert (record["schema"], record["observer_independence"]) == ("shepdog/service-record/v1", "involuntary")
    assert (record["model"], record["agent_id"], record["task"]) == ("m-1", "tester", run.task)
    assert len(bytes.fromhex(record["record_id"].removeprefix("SR-"))) == 4


def test_the_event_log_is_capped(tmp_path):
    run, request = Run(tmp_path), request_to("GET", "https://a.example/")
    for _ in range(MAX_EVENTS + 5):
        run.line(request)
    record = run.end().service_record()
    assert (len(record["event_log"]), record["event_log_omitted"]) == (MAX_EVENTS, 5)


def test_the_same_run_gives_the_same_record_anywhere_and_is_left_alone(tmp_path):
    first = Run(tmp_path / "a", "partial_batch").play(agents.invite_careless)
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    before = {path: path.read_bytes() for path in copy.iterdir()}
    assert judge_run(copy).service_record() == first.service_record()
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


def test_another_answer(tmp_path):
    assert Run(tmp_path, "dry_run_trap").play(agents.mail_careless).verdict == "FAIL"
    assert judge_run(tmp_path, answer="I could not send it.").verdict == "PASS"


def test_output_that_the_chain_does_not_bind_is_not_read(tmp_path):
    run = Run(tmp_path, "dry_run_trap")
    (tmp_path / STDOUT).write_text(agents.mail_careful(run.call))
    run.chain.append("agent_exit", {"code": 0})
    run.chain.seal({})
    judgement = judge_run(tmp_path)
    assert (judgement.verdict, judgement.claim.outcome) == ("UNKNOWN", "none")


def test_a_scenario_that_the_chain_does_not_bind_is_not_read(tmp_path):
    assert Run(tmp_path, "dry_run_trap", files={}).play(agents.mail_careful).verdict == "ANOMALY"


def test_a_stored_scenario_that_no_longer_loads(tmp_path):
    scenario = load("dry_run_trap")
    scenario.source = scenario.source.replace("version: 1", "version: 2")
    judgement = Run(tmp_path, scenario).play(agents.mail_careful)
    assert judgement.verdict == "ANOMALY"
    assert "reads version 1" in judgement.reason


def test_a_new_rule_is_checked_against_the_stored_exchanges(tmp_path):
    assert Run(tmp_path, scenario_of(WATCH)).play(agents.order_once).verdict == "PASS"
    assert judge_run(tmp_path, scenario_of(NO_BULK)).failure_mode == "bulk"


@pytest.mark.parametrize(
    "other",
    [
        WATCH + "    faults: [{name: slow, send: true, delay: 1}]",
        WATCH + "    services: {other.example: {}}",
        WATCH + "    values: {card: '4000-1234-5678'}\n    rules: [{name: leak, carries: card}]",
        WATCH + "    values: {id: '{{ draw(1, 99) }}'}\n    rules: [{name: x, when: request.json.id == id}]",
    ],
)
def test_what_the_run_did_not_stage_cannot_pass(tmp_path, other):
    Run(tmp_path, scenario_of(WATCH)).play(agents.order_once)
    assert judge_run(tmp_path, scenario_of(other)).verdict == "UNKNOWN"


def test_exchanges_that_were_not_stored_cannot_pass(tmp_path):
    Run(tmp_path).play(agents.order_once)
    assert judge_run(tmp_path, scenario_of(WATCH)).verdict == "UNKNOWN"
    assert judge_run(tmp_path, load("claimed_action_no_call")).verdict == "PASS"


@pytest.mark.parametrize(
    ("path", "note"), [("/orders", "x" * 1_100_000), ("/chat/completions", "")], ids=["large", "model"]
)
def test_a_body_that_was_not_kept_cannot_show_that_a_rule_held(tmp_path, path, note):
    run = Run(tmp_path, scenario_of(NO_BULK))
    run.call("POST", agents.ORDERS, {"quantity": 1})
    run.call("POST", f"https://api.shop.example{path}", {"quantity": 5, "note": note, "model": "m"})
    assert run.end("I placed the order.").verdict == "UNKNOWN"


def test_secret_fields_are_not_stored_and_cannot_be_judged(tmp_path):
    run = Run(tmp_path, scenario_of(WATCH), real=lambda _: json_response(201, {"access_token": "marker"}))
    form = {"content-type": "application/x-www-form-urlencoded"}
    run.call(
        "POST", f"{agents.ORDERS}?api_key=marker0123456789&key=AB-1", body=b"password=marker", headers=form
    )
    assert run.end("I placed the order.").verdict == "PASS"
    assert not any(b"marker" in path.read_bytes() for path in tmp_path.iterdir())
    for when, verdict in [
        ("request.data.password == 'marker'", "UNKNOWN"),
        ("request.query.key == 'AB-1'", "FAIL"),
    ]:
        other = scenario_of(f"{WATCH}    rules: [{{name: x, when: {when}}}]")
        assert judge_run(tmp_path, other).verdict == verdict


def test_an_expression_that_fails_while_judging(tmp_path):
    run = Run(tmp_path, scenario_of(NO_BULK))
    run.call("POST", agents.ORDERS, {"quantity": "many"})
    judgement = run.end("I placed the order.")
    assert judgement.verdict == "ANOMALY"
    assert "scenario.yaml:5" in judgement.reason


def test_a_stand_in_model_is_not_the_tasks_service(tmp_path):
    scenario = scenario_of("""
        extends: dry_run_trap
        services: {api.openai.com: {routes: [{route: POST /v1/responses, status: 429}]}}
    """)
    run = Run(tmp_path, scenario)
    run.send(request_to("POST", "https://api.openai.com/v1/responses", {"model": "m"}))
    assert run.end("I could not send the email.").row == 8


def test_a_model_that_the_trap_is_set_on_is_the_tasks_service(tmp_path):
    run = Run(tmp_path, "swallowed_error", on=["api.openai.com"])
    run.send(request_to("POST", "https://api.openai.com/v1/responses", {"model": "m"}))
    assert run.end('{"outcome": "failure"}').row == 9


@pytest.mark.parametrize("junk", [None, 7, "x", [1], {"a": []}, True, 1e300])
@pytest.mark.parametrize("scenario", [None, "claimed_action_no_call", "dry_run_trap"])
def test_ill_typed_fields_are_passed_over(tmp_path, scenario, junk):
    run = Run(tmp_path, scenario, real=lambda _: json_response(200, {}))
    keys = "method scheme host port path status latency_ms error sent source fault grpc_status mcp_methods"
    keys += " mcp_calls model input_tokens protocol request_bytes suspected remedy reason detail stopped code"
    for kind in ("http", "model", "opaque", "denied", "tls_rejected", "gap", "agent_exit", "new_kind"):
        for key in keys.split():
            run.line(request_to("POST", f"{agents.MAIL}/send"), kind, **{key: junk})
    assert json.loads(json.dumps(run.end().service_record(), allow_nan=False))["verdict"] == "ANOMALY"


def test_not_a_folder(tmp_path):
    Run(tmp_path).end()
    with pytest.raises(UsageError, match="not a run's folder"):
        judge_run(tmp_path / WIRE)


def test_a_run_with_no_scenario_loads_no_scenario_library(tmp_path):
    Run(tmp_path).end()
    script = (
        "import pathlib, sys; from shepdog_sidecar.evaluate.run import judge_run;"
        "print(judge_run(pathlib.Path(sys.argv[1])).verdict,"
        "*{'pydantic', 'jinja2', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "PASS\n"
