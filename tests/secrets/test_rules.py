"""No rule is cleared by what masking took, and the rest of a body still serves."""

import json

import pytest

from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.stored import CallFacts, Content
from shepdog_sidecar.scenario.exchange import Unseen, request_view
from tests.scenario.runs import scenario_of

BODY = {
    "url": "https://a.example/x?token=t0ken-8f14e45f",
    "users": [{"id": 7, "password": "hunter22"}],
    "inner": json.dumps({"id": 8, "api_key": "hunter22"}),
}


def holds(when, mask):
    scenario = scenario_of(
        f"task: t\nwatch: [a.example/*]\ndone: {{route: POST a.example/x, when: {json.dumps(when)}}}"
    )
    request = request_view(
        {"path": mask("/x;token=t0ken-8f14e45f")}, CallFacts(), Content(mask(json.dumps(BODY)), query="")
    )
    return bool(scenario.checks[0].when({"request": request}))


@pytest.mark.parametrize(
    "when",
    [
        "'hunter22' in request.text",
        "'t0ken' in request.path",
        "'t0ken' in request.json.url | lower",
        "request.json.url is endingwith '45f'",
        "request.json.url == 'https://a.example/x?token=t0ken-8f14e45f'",
        "request.json.url | length == 40",
        "request.json.users[0].password == 'hunter22'",
        "'hunter22' in request.json.users | map(attribute='password')",
        "'hunter22' in request.json.users[0] | values",
        "'hunter22' in request.json.users | tojson",
        "request.json.users[0] == {'id': 7, 'password': 'hunter22'}",
        "(request.json.inner | fromjson).api_key == 'hunter22'",
    ],
)
def test_what_rests_on_a_masked_part_is_unseen(when):
    assert holds(when, str)
    with pytest.raises(Unseen):
        holds(when, Masker().text)


@pytest.mark.parametrize(
    "when",
    [
        "'a.example' in request.json.url",
        "request.json.url != 'https://b.example/'",
        "7 in request.json.users | map(attribute='id')",
        "(request.json.inner | fromjson).id == 8",
    ],
)
def test_what_the_rest_settles_is_known(when):
    assert holds(when, Masker().text)
