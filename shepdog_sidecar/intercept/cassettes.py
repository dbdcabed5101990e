"""The interceptors that a run's cassette calls for."""

from collections.abc import Callable
from pathlib import Path

from shepdog_sidecar.actions.messages import Head
from shepdog_sidecar.cassette import tape
from shepdog_sidecar.cassette.matching import Ignored
from shepdog_sidecar.cassette.recording import Recording
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.intercept.replay import Capture, Replay
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.policy.names import LOCALHOST, is_loopback
from shepdog_sidecar.settings import Settings


def cassette_interceptors(
    settings: Settings, path: Path, seed: int, masker: Masker, policy: Policy, has_faulted: Callable[[], bool]
) -> list[Interceptor]:
    if settings.cassette == "record":
        return [Capture(Recording(path, seed, masker, settings.cassette_services))]
    recorded = tape.parse(path.read_text("utf-8"), "The cassette")
    replay = Replay(recorded, masker, settings.cassette_ignore, settings.then_live, has_faulted)
    return [_services(settings, recorded, replay, policy), replay] if settings.cassette_services else [replay]


def _services(settings: Settings, recorded: tape.Tape, replay: Replay, policy: Policy) -> Interceptor:
    # A cassette of a model alone is spared these imports.
    from shepdog_sidecar.cassette.services import ServicePlayer
    from shepdog_sidecar.intercept.recorded import RecordedServices

    def named(host: str) -> str:
        return LOCALHOST if is_loopback(host) else host

    ignored = Ignored(settings.cassette_ignore)
    players = {
        (named(host), port): ServicePlayer(exchanges, ignored)
        for (host, port), exchanges in recorded.services.items()
        if host not in settings.companions
    }

    def player_at(host: str, port: int) -> ServicePlayer | None:
        return players.get((named(host), port))

    def claims(head: Head) -> bool:
        """All but a model, a companion, which starts afresh, and what the policy refuses anyway."""
        player, path = player_at(head.host, head.port), head.target.partition("?")[0]
        if head.host in settings.companions:
            return False
        if replay.claims(head):
            return player is not None and player.knows(head.method, path)
        return player is not None or policy.check(Target(head.host, head.port, head.method, path)) is None

    return RecordedServices(player_at, claims)
