"""Where a connection really goes, whatever is said inside it."""

from dataclasses import dataclass

from shepdog_sidecar.policy.egress import Refusal
from shepdog_sidecar.policy.names import is_loopback
from shepdog_sidecar.proxy.gateway import Gateway


@dataclass(frozen=True)
class Destination:
    host: str
    port: int
    # None for the run's own caller.
    caller: str | None = None
    tls: bool = False
    sni: str | None = None
    alpn: str | None = None
    # Set where the front door has already decided against it.
    refusal: Refusal | None = None
    # The address that the agent used for `localhost`.
    dialled: str | None = None

    @property
    def certified_name(self) -> str:
        """What the agent expects a certificate to name."""
        return (self.dialled and (self.sni or self.dialled)) or self.host

    def is_mock(self, gateway: Gateway) -> bool:
        return gateway.mocks(self.host, self.port)

    def check_names(self, *names: str) -> Refusal | None:
        """Refuse an SNI, Host or `:authority` that names another host."""
        for name in (self.sni, *names):
            if name and name != self.host and not (is_loopback(name) and is_loopback(self.host)):
                return Refusal(
                    "host_mismatch",
                    "an SNI or Host must name the host that was dialled",
                    "Connect to the host by its own name.",
                )
        return self.refusal
