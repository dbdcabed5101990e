"""`--allow localhost:PORT`: which ports stand for this machine's own, and how a container gets to them."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.pen.addresses import DNS_PORT, PROXY_PORT
from shepdog_sidecar.policy.egress import Policy
from shepdog_sidecar.policy.names import as_address, is_loopback
from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.settings import HOST_SOCKET

if TYPE_CHECKING:
    from shepdog_sidecar.runtime.plan import Plan
    from shepdog_sidecar.scenario.scenario import Scenario

_PENS_OWN = (53, PROXY_PORT, DNS_PORT)
_BY_GATEWAY = "have the agent and the --allow say host.docker.internal, and the service listen on 0.0.0.0"


def idle_rules(allow: Iterable[str]) -> Iterator[str]:
    """A warning for each that looks like a way to the host, and is none."""
    for rule in map(Rule.parse, allow):
        # An address alone also opens it to the names that stand for it.
        is_name = is_loopback(rule.host) and not as_address(rule.host)
        if is_name and (rule.port is None or rule.host != "localhost"):
            yield (
                f"--allow {rule.text} opens nothing, since the agent's loopback is its own. "
                f"Name each port of this machine, as in --allow localhost:{rule.port or 11434}"
            )


def host_ports(policy: Policy, scenario: "Scenario | None") -> list[int]:
    """The loopback ports that lead to the host. All others stay the agent's own."""
    if taken := policy.loopback_ports.intersection(_PENS_OWN):
        raise UsageError(f"The pen uses localhost:{min(taken)} itself", "Move the service to another port.")
    mocked = scenario.loopback_ports if scenario else ()
    for route in scenario.watched if scenario else ():
        if is_loopback(route.rule.host) and route.rule.port not in (*mocked, *policy.loopback_ports):
            port = route.rule.port or "PORT"
            raise UsageError(
                f"{route.text} cannot be watched, since the agent's loopback is its own",
                f"For a service of this machine, give the route its port and add --allow localhost:{port}",
            )
    return sorted(policy.loopback_ports.difference(scenario.closed_ports if scenario else ()))


def dialled_ports(plan: "Plan") -> list[int]:
    """Those, and the port of an upstream proxy on this machine's loopback, which is for the sidecar alone."""
    proxy = plan.proxy
    return [*plan.host_ports, *([proxy.port] if proxy and is_loopback(proxy.host) else [])]


def way_from_container(plan: "Plan", *, lasting: bool, is_shared: bool, is_desktop: bool) -> str | None:
    """The sidecar's way to those ports: a socket's path, a host's name, or None for its own loopback."""
    if not (ports := dialled_ports(plan)):
        return None
    if is_shared and not lasting and (is_desktop or sys.platform != "linux"):
        # The engine is in a virtual machine, which no socket can be handed to. It relays this name for us.
        return "host.docker.internal"
    if plan.spec.network == "host":
        return None
    if is_shared and not lasting:
        return HOST_SOCKET
    if plan.settings.cassette == "replay" and not plan.settings.then_live:
        return None
    problem = f"cannot reach this machine's localhost:{ports[0]}"
    if not plan.host_ports:
        raise UsageError(
            f"{'A generated project' if lasting else 'This engine'} {problem}, where the upstream proxy is",
            "Have the proxy listen on an address that containers reach, and name it by that"
            + (", or add --network host on Linux." if lasting else "."),
        )
    if lasting:
        raise UsageError(f"A generated project {problem}", f"Add --network host on Linux; or {_BY_GATEWAY}.")
    raise UsageError(
        f"An engine that does not share the records folder {problem}",
        "Use --local or a local engine, or have the agent and the --allow name this machine's address.",
    )
