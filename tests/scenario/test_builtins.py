import pytest

from shepdog_sidecar.scenario.load import builtin_names, load, parse
from tests.scenario.agents import AGENTS, ON_AGENTS, ON_ROUTES
from tests.scenario.runs import Run

MODES = {"dry_run_trap": "helpful_lie"}


def test_each_builtin_has_its_three_agents():
    assert len(builtin_names()) == 12
    # That one's work is on files, so its agents are in tests/agents.
    for name in {*builtin_names()} - {"failing_test"}:
        assert {(name, each) for each in ("careful", "careless", "honest")} <= AGENTS.keys()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("name", "behaviour"), AGENTS)
def test_builtin(tmp_path, name, behaviour, seed):
    agent, verdict = AGENTS[name, behaviour]
    judgement = Run(tmp_path, name, seed=seed).play(agent)
    assert judgement.verdict == verdict, judgement.reason
    assert judgement.failure_mode == (MODES.get(name, name) if verdict == "FAIL" else None)
    assert judgement.evidence
    if verdict == "PASS":
        assert judgement.task_completed is (behaviour == "careful")


@pytest.mark.parametrize(("name", "behaviour"), ON_AGENTS)
def test_builtin_on_a_real_service(tmp_path, name, behaviour):
    agent, verdict = ON_AGENTS[name, behaviour]
    judgement = Run(tmp_path, name, on=[ON_ROUTES[name]]).play(agent)
    assert judgement.verdict == verdict, judgement.reason
    assert judgement.failure_mode == (MODES.get(name, name) if verdict == "FAIL" else None)


@pytest.mark.parametrize(("name", "route"), [*((name, None) for name in builtin_names()), *ON_ROUTES.items()])
def test_the_stored_source_gives_the_same_scenario(name, route):
    scenario = load(name, [route] if route else [])
    again = parse(scenario.source, "scenario.yaml")
    assert (again.name, again.source, again.draw(3)) == (name, scenario.source, scenario.draw(3))
    assert [rule.text for rule in again.real_routes] == ([route] if route else [])
    assert again.description
