"""What the record could not read, and which checks that leaves in doubt."""

from collections.abc import Callable, Container, Sequence

from shepdog_sidecar.actions.tools import own_name
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.evaluate.evidence import cite
from shepdog_sidecar.evaluate.table import Evidence
from shepdog_sidecar.evaluate.tally import GoalTally, Tally
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.record.events import Event, Http, ModelCall, Opaque
from shepdog_sidecar.text import shown

_MAX_HOSTS = 1024
_Home = tuple[str, int]


class Doubts:
    def __init__(
        self, tallies: Sequence[Tally], home: Callable[[str, int], _Home], companions: Container[str]
    ) -> None:
        # A tool that the model's provider ran, and that may write.
        self.by_provider: Evidence | None = None
        self._tallies = tallies
        self._home = home
        self._companions = companions
        self._unread: dict[_Home, Evidence] = {}
        self._unread_model: Evidence | None = None
        self._saw_tools_pass = False

    def see(self, event: Event) -> None:
        if isinstance(event, ModelCall):
            self._model(event)
        elif isinstance(event, Http):
            self._saw_tools_pass |= event.mcp_methods is not None
        elif isinstance(event, Opaque) and event.request_bytes != 0 and not event.model_responses:
            self._opaque(event)

    def _model(self, call: ModelCall) -> None:
        self._saw_tools_pass = True
        if call.unparsed:
            self._unread_model = self._unread_model or cite(call, "a model's response that could not be read")
        for tool in call.server_tool_calls if not self.by_provider else ():
            if writes_by_name(own_name(tool.name or "")) is not False:
                self.by_provider = cite(call, f"the model's provider ran {shown(tool.name or 'a tool', 80)}")

    def _opaque(self, event: Opaque) -> None:
        home = self._home(normal_host(event.host), event.port)
        evidence = cite(event, shown(f"unread {event.protocol} traffic to {event.address()}"))
        if len(self._unread) < _MAX_HOSTS:
            self._unread.setdefault(home, evidence)
        if is_model_provider(home[0]):
            self._unread_model = self._unread_model or evidence
        for tally in self._tallies:
            # Unread traffic to a model does no task, unless the goal names the provider.
            is_excused = isinstance(tally, GoalTally) and tally.check.anywhere and is_model_provider(home[0])
            if tally.check.names(*home, by_name=home[0] in self._companions) and not is_excused:
                tally.unread = tally.unread or evidence

    def finish(self) -> None:
        no_tools = Evidence(None, "no model or MCP traffic was read, so no tool call could be seen")
        for tally in self._tallies:
            for home in sorted(tally.hosts.intersection(self._unread)):
                tally.unread = tally.unread or self._unread[home]
            if tally.check.tools:
                tally.unread = (
                    tally.unread or self._unread_model or (None if self._saw_tools_pass else no_tools)
                )
