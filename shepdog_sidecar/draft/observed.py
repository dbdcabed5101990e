"""What a verified chain shows an agent to have reached."""

from dataclasses import dataclass, field
from pathlib import Path

from shepdog_sidecar.actions.action import Action, Actions
from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.record.events import Denied, Event, ModelCall, Opaque, Start, read_events


@dataclass
class Use:
    """What became of the requests to one target."""

    is_model: bool = False
    # The operations that succeeded, handshakes aside, and whether each writes. Plain HTTP's has no name.
    worked: dict[str, bool] = field(default_factory=dict)
    largest_body: int = 0


@dataclass
class Observed:
    start: Start = field(default_factory=Start)
    # Real services only, the last one used last.
    uses: dict[Target, Use] = field(default_factory=dict)
    denied: dict[str, None] = field(default_factory=dict)
    used_mocks: bool = False
    is_whole: bool = False

    def see(self, event: Event) -> None:
        if isinstance(event, Start) and not self.start.kind:
            self.start = event
        elif isinstance(event, Denied):
            self.denied[event.address((0,))] = None
        elif isinstance(event, Opaque) and event.protocol not in ("websocket", "upgrade"):
            # An upgrade is let through by the request that opened it, which has a line of its own.
            self.uses.setdefault(Target(normal_host(event.host), event.port), Use())

    def act(self, action: Action) -> None:
        event = action.event
        if isinstance(event, Denied):
            return
        if event.source == "mock":
            self.used_mocks = True
            return
        target = Target(normal_host(event.host), event.port, event.method, event.path)
        if action.handshake:
            self.uses.setdefault(target, Use())
            return
        use = self.uses[target] = self.uses.pop(target, Use())
        use.is_model |= isinstance(event, ModelCall)
        if action.effect is Effect.SUCCEEDED:
            use.worked.pop(action.operation, None)
            use.worked[action.operation] = action.writes
        use.largest_body = max(use.largest_body, event.request_bytes, event.response_bytes)


def observe(path: Path) -> Observed:
    observed, actions = Observed(), Actions(None)

    def visit(event: Event) -> None:
        observed.see(event)
        for action in actions.see(event):
            observed.act(action)

    found = read_events(path, visit)
    for action in actions.rest():
        observed.act(action)
    if found.broken:
        raise UsageError(f"The record in {path} is broken at {found.broken}", "Draft from another run.")
    if not found.lines:
        raise UsageError(f"The record in {path} is empty", "Draft from another run.")
    observed.is_whole = found.sealed and not found.gaps
    return observed
