"""One thing that an agent did, as the record has it. Checks, drafts and timelines read only these."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from shepdog_sidecar.actions import envelope
from shepdog_sidecar.actions.bodies import parse_json
from shepdog_sidecar.actions.effect import READ_METHODS, Effect, Said, effect_of
from shepdog_sidecar.record.events import Denied, Event, Exchange, Http, ModelCall, Operation, Outcome
from shepdog_sidecar.record.stored import CallFacts, StoredExchange, read_stored

_NEVER_LEFT = ("upstream_unreachable", "upstream_certificate", "upstream_refused", "bad_request")
_EFFECTS = {effect.value: effect for effect in Effect}


@dataclass(frozen=True, slots=True)
class Action:
    event: Exchange | Denied
    writes: bool
    effect: Effect
    # Whether the agent got the response whole and unchanged.
    delivered: bool = False
    # As in `mcp:refund`. Plain HTTP has none.
    operation: str = ""
    # It only set up or described the connection.
    handshake: bool = False
    # It succeeded for some of its items only.
    partial: bool = False
    # Its place in a batch.
    index: int = 0
    # Only on a scenario's own routes.
    stored: StoredExchange | None = None
    # Of a tool call: each name that it goes by.
    tool_names: tuple[str, ...] = ()
    # Its effect is the agent's own report to its model, in the line `reported_at`. The rest we observed.
    reported: bool = False
    reported_at: int | None = None
    # Nothing said whether it writes, so it counts as a write.
    presumed: bool = False

    @property
    def facts(self) -> CallFacts:
        return self.stored.call(0 if self.reported else self.index) if self.stored else CallFacts()

    @property
    def status(self) -> int | None:
        """The service's own, which a fault may have kept from the agent."""
        if isinstance(self.event, Denied):
            return 403
        return self.stored.status if self.stored else self.event.status

    @property
    def fault(self) -> str:
        return self.event.fault if isinstance(self.event, Exchange) and not self.reported else ""

    @property
    def address(self) -> tuple[str, int, str]:
        """The host, port and path that routes know it by. After a redirect, they are the first request's."""
        if self.stored and (first := self.stored.follows):
            return first.host, first.port, first.path
        return self.event.host, self.event.port, self.event.whole_path or self.event.path


def actions_of(event: Exchange | Denied, stored: StoredExchange | None = None) -> list[Action]:
    if isinstance(event, Denied):
        return [Action(event, event.method not in READ_METHODS, Effect.NOT_SENT)]
    delivered = stored.delivered if stored else not (event.error or event.fault)
    if not (isinstance(event, Http) and event.effect):
        return [*_worked_out(event, stored, delivered)]
    calls: tuple[Operation | Http, ...] = event.batch or (event,)
    return [
        Action(
            event,
            call.writes is not False,
            _EFFECTS.get(call.effect, Effect.UNKNOWN),
            delivered,
            call.operation,
            call.handshake,
            call.partial,
            index,
            stored,
            presumed=call.presumed,
        )
        for index, call in enumerate(calls)
    ]


def _worked_out(event: Exchange, stored: StoredExchange | None, delivered: bool) -> Iterator[Action]:
    """For a line that gives no effect: a model's, or one of release 0.1."""
    status = stored.status if stored else event.status
    # A mock's line does not say that a fault answered in its place.
    sent = event.sent and event.error not in _NEVER_LEFT and not (event.source and status is None)

    def action(writes: bool, said: Said, operation: str = "", handshake: bool = False) -> Action:
        effect = effect_of(sent=sent, writes=writes, status=status, said=said)
        is_partial = said is Said.PARTLY
        return Action(
            event, writes, effect, delivered, operation, handshake or status == 101, is_partial, 0, stored
        )

    writes = event.method not in READ_METHODS
    if not isinstance(event, Http):
        yield action(writes, Said.NOTHING)
    elif event.mcp_calls:
        for call in event.mcp_calls:
            said = Said.MISSING if call.failed is None else Said.REFUSED if call.failed else Said.WORKED
            yield action(True, said, f"mcp:{call.name}")
    elif event.mcp_methods is not None:
        method = (*event.mcp_methods, "response")[0]
        yield action(False, Said.NOTHING, f"mcp:{method}", method not in ("resources/read", "prompts/get"))
    elif event.grpc_status is not None:
        yield action(writes, Said.REFUSED if event.grpc_status else Said.WORKED)
    else:
        answer = parse_json(stored.response.body or "") if stored and writes else None
        yield action(writes, envelope.said_of_write(answer))


class Actions:
    """A chain's actions, each given once its outcome is known, in the pass that verifies it."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, stored exchanges are not read."""
        self._folder = folder
        self._deferred: dict[int | None, Http] = {}
        self._mcp_endpoints: set[tuple[str, int, str]] = set()

    def see(self, event: Event) -> list[Action]:
        if isinstance(event, Outcome):
            self._deferred.pop(event.of, None)
        elif isinstance(event, Http) and event.deferred:
            self._deferred[event.seq] = event
            return []
        if isinstance(event, Http) and not event.effect:
            event = self._with_session(event)
        if isinstance(event, Http | ModelCall):
            return self._of(event)
        return actions_of(event) if isinstance(event, Denied) and event.method else []

    def rest(self) -> list[Action]:
        """Those whose outcome never came."""
        deferred, self._deferred = self._deferred, {}
        return [action for event in deferred.values() for action in self._of(event)]

    def _of(self, event: Exchange) -> list[Action]:
        return actions_of(event, read_stored(self._folder, event) if self._folder else None)

    def _with_session(self, event: Http) -> Http:
        """Release 0.1 did not mark the DELETE that ends an MCP session."""
        endpoint = (event.host, event.port, event.path)
        if event.mcp_methods is not None:
            self._mcp_endpoints.add(endpoint)
        elif endpoint in self._mcp_endpoints:
            return replace(event, mcp_methods=())
        return event
