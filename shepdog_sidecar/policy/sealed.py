"""The policy while services answer from a recording: traffic that is not read could be a real write."""

from collections.abc import Collection, Sequence

from shepdog_sidecar.policy.egress import Policy, Refusal, Target
from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.settings import PolicySettings

NOT_RECORDED = "not_recorded"
_REFUSAL = Refusal(
    NOT_RECORDED,
    "only HTTP can be answered from a recording",
    "Run that service beside the agent with --compose, or use the real one.",
)


class SealedPolicy(Policy):
    def __init__(self, settings: PolicySettings, routes: Sequence[Rule], companions: Collection[str]) -> None:
        super().__init__(settings, routes)
        self._companions = companions

    def check(self, target: Target) -> Refusal | None:
        is_unread = target.method is None and target.host not in self._companions
        return super().check(target) or (_REFUSAL if is_unread else None)

    def check_lookup(self, name: str) -> Refusal | None:
        return super().check_lookup(name) or _REFUSAL
