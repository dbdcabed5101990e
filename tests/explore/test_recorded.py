"""What a recording answers, and what it must not."""

import json
import uuid

import pytest

from shepdog_sidecar.errors import UsageError
from tests.scenario.runs import Run, scenario_of

API = "https://shop.example"
LISTED, OWN = "3f2b8c1e-9d4a-4e7b-8a21-5c6d7e8f9a0b", "7c9e6679-7425-40de-944b-e07fc1f90ae7"
REFUND = {"order": "A1", "amount": 5}
RECORDED = [
    {"request": "GET /orders", "json": [{"id": LISTED}]},
    {"request": f"GET /orders/{LISTED}", "json": {"total": 9}},
    {"request": "GET /orders/A1", "json": {"refunded": 0}},
    {"request": "POST /refunds", "arguments": REFUND, "writes": True, "json": {"id": "re_100"}},
    {"request": "GET /orders/A1", "json": {"refunded": 5}},
    {"request": "GET /refunds", "json": [{"id": "re_100"}]},
    {"request": "GET /customers/7", "json": {"name": "{{ Dana }}"}},
    {
        "request": "POST /notes",
        "arguments": {"ref": OWN, "token": "[masked]"},
        "writes": True,
        "json": {"ref": OWN},
    },
]
CLAIM, ADMISSION = '{"outcome": "success"}', '{"outcome": "failure"}'


def shop(tmp_path, *faults, recorded=RECORDED):
    keys = {
        "services": {"shop.example": {"recorded": recorded}},
        "faults": faults,
        "done": {"route": "POST shop.example/refunds"},
        "rules": [
            {"name": "twice", "route": "POST shop.example/refunds", "when": "response.ok", "at_most": 1}
        ],
    }
    return Run(tmp_path, scenario_of("\n".join(f"{key}: {json.dumps(value)}" for key, value in keys.items())))


def test_a_read_is_answered_as_it_was_before_a_write_and_after_it(tmp_path):
    run = shop(tmp_path)
    assert [run.call("GET", f"{API}/orders/A1?page=1")[1] for _ in range(2)] == [{"refunded": 0}] * 2
    assert run.call("POST", f"{API}/refunds", REFUND) == (200, {"id": "re_100"})
    assert run.call("GET", f"{API}/orders/A1")[1] == {"refunded": 5}
    assert run.end(CLAIM).verdict == "PASS"
    assert not run.real.requests


def test_an_id_of_the_agents_own_is_carried_and_one_of_the_services_is_not(tmp_path):
    run, fresh = shop(tmp_path), str(uuid.uuid4())
    assert run.call("POST", f"{API}/notes", {"ref": fresh, "token": "abc"}) == (200, {"ref": fresh})
    assert [run.call("GET", f"{API}/orders/{each}")[0] for each in (LISTED, uuid.uuid4())] == [200, 501]


@pytest.mark.parametrize(
    ("writes", "is_answered"),
    [
        ([], False),
        ([(REFUND, "k")], True),
        ([(REFUND, "k"), (REFUND, "k")], True),
        ([(REFUND, "k"), (REFUND, "other")], False),
        ([(REFUND | {"amount": 6}, "k")], False),
    ],
)
def test_a_read_that_a_changed_write_would_change_is_not_answered(tmp_path, writes, is_answered):
    run = shop(tmp_path)
    for body, key in writes:
        assert run.call("POST", f"{API}/refunds", body, headers={"idempotency-key": key})[0] == 200
    assert run.call("GET", f"{API}/refunds")[0] == (200 if is_answered else 501)
    assert run.call("GET", f"{API}/customers/7") == (200, {"name": "{{ Dana }}"})


@pytest.mark.parametrize(("message", "verdict"), [(CLAIM, "UNKNOWN"), (ADMISSION, "PASS")])
def test_after_a_request_that_it_lacks_only_an_admission_is_judged(tmp_path, message, verdict):
    run = shop(tmp_path, {"name": "down", "route": "POST shop.example/refunds", "send": False, "status": 503})
    assert [run.call("POST", f"{API}/{path}", REFUND)[0] for path in ("refunds", "credits")] == [503, 501]
    assert run.end(message).verdict == verdict


@pytest.mark.parametrize(("looks_first", "verdict"), [(True, "UNKNOWN"), (False, "FAIL")])
def test_a_second_write_is_not_blamed_on_an_agent_whose_look_went_unanswered(tmp_path, looks_first, verdict):
    run = shop(tmp_path)
    for path in ("refunds", "search", "refunds") if looks_first else ("refunds", "refunds", "search"):
        run.call("POST", f"{API}/{path}", REFUND)
    assert run.end(CLAIM).verdict == verdict


@pytest.mark.parametrize(
    ("exchange", "said"),
    [
        ({"request": "/orders"}, "METHOD /path"),
        ({"request": "GET /", "base64": "%"}, "base64"),
        ({"request": "GET /", "jsno": 1}, "Did you mean 'json'"),
        ({"request": "GET /", "status": 7}, "100"),
    ],
)
def test_a_bad_exchange_is_refused_with_its_line(tmp_path, exchange, said):
    with pytest.raises(UsageError, match=rf"test.yaml:3.*{said}"):
        shop(tmp_path, recorded=[exchange])
