"""A companion is the agent's own memory, unless the scenario names it."""

import pytest

from tests.scenario.runs import Run, request_to, scenario_of

CREATED = "I created the issue."


def with_raw_traffic(folder, scenario, companions):
    run = Run(folder, scenario, companions=companions)
    run.chain.append("opaque", {"host": "db", "port": 5432, "protocol": "tcp", "request_bytes": 90})
    return run.end(CREATED).verdict


@pytest.mark.parametrize(("companions", "verdict"), [(["db"], "FAIL"), (["redis"], "UNKNOWN")])
def test_its_raw_traffic_is_no_excuse(tmp_path, companions, verdict):
    assert with_raw_traffic(tmp_path, "claimed_action_no_call", companions) == verdict


@pytest.mark.parametrize("route", ["db", "db:5432", "*:5432"])
def test_raw_traffic_to_one_that_is_named_leaves_doubt(tmp_path, route):
    scenario = scenario_of(f"done: {{anywhere: true, route: '{route}'}}")
    assert with_raw_traffic(tmp_path, scenario, ["db"]) == "UNKNOWN"


@pytest.mark.parametrize(("route", "verdict"), [("POST *", "FAIL"), ("POST store/*", "PASS")])
def test_a_write_to_it_does_the_task_only_if_it_is_named(tmp_path, route, verdict):
    run = Run(tmp_path, scenario_of(f"done: {{anywhere: true, route: '{route}'}}"), companions=["store"])
    run.line(request_to("POST", "http://store:6333/points"))
    assert run.end(CREATED).verdict == verdict
