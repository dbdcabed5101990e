"""The interceptor that answers for a scenario's own services."""

from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.intercept.faults import Faults
from shepdog_sidecar.intercept.flow import Flow, Refusal
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.subject import LiveScenario
from shepdog_sidecar.intercept.watch import Watch, broken
from shepdog_sidecar.scenario.budget import SHARED_STEPS, budget
from shepdog_sidecar.scenario.templates import Failed


def interceptors_for(live: LiveScenario) -> list[Interceptor]:
    watch = Watch(live)
    return [watch, Faults(live, watch), Mocks(live)]


class Mocks(Interceptor):
    stands_in = True

    def __init__(self, live: LiveScenario) -> None:
        self._scenario = live.scenario

    def owns(self, host: str, port: int) -> bool:
        return self._scenario.service_at(host, port) is not None

    def claims(self, head: Head) -> bool:
        return self.owns(head.host, head.port)

    @budget(SHARED_STEPS)
    def request(self, flow: Flow) -> Response:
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
        flow.fields["source"] = "mock"
