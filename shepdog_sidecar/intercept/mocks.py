"""The interceptor that answers for a scenario's own services."""

from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.dialects import is_model_request
from shepdog_sidecar.intercept.faults import Faults
from shepdog_sidecar.intercept.flow import Flow, Refusal
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.subject import LiveScenario
from shepdog_sidecar.intercept.watch import Watch, broken
from shepdog_sidecar.scenario.budget import SHARED_STEPS, budget
from shepdog_sidecar.scenario.scenario import Scenario
from shepdog_sidecar.scenario.templates import Failed


def interceptors_for(live: LiveScenario) -> list[Interceptor]:
    watch = Watch(live)
    return [watch, Faults(live, watch), Mocks(live), *_recorded(live.scenario)]


def _recorded(scenario: Scenario) -> list[Interceptor]:
    kept = {each: each.recorded for each in scenario.services if each.recorded is not None}
    if not kept:
        return []
    # Most scenarios are spared these imports.
    from shepdog_sidecar.cassette.matching import Ignored
    from shepdog_sidecar.cassette.services import ServicePlayer
    from shepdog_sidecar.intercept.recorded import RecordedServices
    from shepdog_sidecar.intercept.sealing import is_real

    players = {each: ServicePlayer(exchanges, Ignored(())) for each, exchanges in kept.items()}

    def player_at(host: str, port: int) -> ServicePlayer | None:
        return players.get(service) if (service := scenario.service_at(host, port)) else None

    def claims(head: Head) -> bool:
        """A model that shares the service's address stays real."""
        player = player_at(head.host, head.port)
        is_model = (
            is_model_request(head.method, head.target)
            if scenario.only_real is None
            else is_real(scenario, head)
        )
        return player is not None and (not is_model or player.knows(head.method, head.path))

    return [RecordedServices(player_at, claims)]


class Mocks(Interceptor):
    stands_in = True

    def __init__(self, live: LiveScenario) -> None:
        self._scenario = live.scenario

    def owns(self, host: str, port: int) -> bool:
        return self._scenario.service_at(host, port) is not None

    def claims(self, head: Head) -> bool:
        service = self._scenario.service_at(head.host, head.port)
        return service is not None and (service.recorded is None or service.has_route(head))

    @budget(SHARED_STEPS)
    def request(self, flow: Flow) -> Response | None:
        subject, service = flow.subject, self._scenario.service_at(flow.head.host, flow.head.port)
        assert subject
        assert service
        if not flow.request.is_whole or len(flow.request.body) > self.max_body:
            problem = f"A body sent to a mock was over {self.max_body >> 20} MiB or could not be decoded."
            flow.note_gap("scenario_body", problem)
            raise Refusal(413, "bad_request", problem)
        try:
            return service.answer(flow.request, subject.calls[0].name, subject.names(0))
        except Failed as error:
            return broken(subject, error)

    def end(self, flow: Flow, delivered: bool) -> None:
        flow.fields.setdefault("source", "mock")
