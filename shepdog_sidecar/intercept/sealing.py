"""The last interceptor of a scenario with `only_real`. It refuses what no mock or cassette has answered."""

from collections.abc import Collection

from shepdog_sidecar.actions.messages import Head
from shepdog_sidecar.cassette.listing import is_listing
from shepdog_sidecar.dialects import is_model_request
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.recorded import RecordedServices
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.scenario.scenario import Scenario


def is_real(scenario: Scenario, head: Head) -> bool:
    routes = [each for each in scenario.only_real or () if each.admits(head.method, head.host, head.port)]
    if is_listing(head.method, head.path):
        return bool(routes) or is_model_provider(head.host)
    # A model's WebSocket opens with a GET.
    is_a_providers = is_model_provider(head.host) and any(
        is_model_request(each, head.target) for each in (head.method, "POST")
    )
    return is_a_providers or any(each.on_path(head.path) is not None for each in routes)


def sealing(scenario: Scenario, policy: Policy, companions: Collection[str]) -> Interceptor:
    def claims(head: Head) -> bool:
        """What the policy refuses is refused as it always was."""
        target = Target(head.host, head.port, head.method, head.target.partition("?")[0])
        return not (is_real(scenario, head) or head.host in companions or policy.check(target))

    return RecordedServices(lambda *_: None, claims)
