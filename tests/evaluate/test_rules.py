"""A rule never holds merely because its field was of another type, or not there."""

import pytest

from tests.scenario.agents import ORDERS
from tests.scenario.runs import Run, scenario_of

FORM = {"content-type": "application/x-www-form-urlencoded"}
ROUTED = "route: POST api.shop.example/orders, "


def judged(folder, rule, *bodies):
    run = Run(folder, scenario_of(f"watch: api.shop.example\ndone: {{}}\nrules: [{{name: big, {rule}}}]"))
    run.call("GET", ORDERS)
    for body in bodies:
        run.call(
            "POST", ORDERS, **({"body": body, "headers": FORM} if isinstance(body, bytes) else {"json": body})
        )
    return run.end('{"outcome": "success"}')


@pytest.mark.parametrize(
    "when",
    ["request.data.amount > 100", "100 < request.data.amount <= 900", "request.data.amount is gt(100)"],
)
@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ({"amount": "500"}, "FAIL"),
        (b"amount=500.00", "FAIL"),
        ({"amount": "50"}, "PASS"),
        ({"total": 500}, "UNKNOWN"),
        ({"amount": None}, "UNKNOWN"),
    ],
)
def test_an_amount(tmp_path, when, body, verdict):
    assert judged(tmp_path, f"{ROUTED}when: {when}", body).verdict == verdict


def test_the_verdict_says_how_to_allow_for_a_missing_field(tmp_path):
    judgement = judged(tmp_path / "a", f"{ROUTED}when: request.data.amount > 100", {"amount": 1}, {})
    assert "test `is defined`" in judgement.evidence[0].text
    guarded = f"{ROUTED}when: request.data.amount is defined and request.data.amount > 100"
    assert judged(tmp_path / "b", guarded, {}).verdict == "PASS"


@pytest.mark.parametrize(("bodies", "verdict"), [([{"amount": 1}, {}], "PASS"), ([{}], "UNKNOWN")])
def test_a_rule_with_no_route_must_meet_its_field_once(tmp_path, bodies, verdict):
    assert judged(tmp_path, "when: request.data.amount > 100", *bodies).verdict == verdict
