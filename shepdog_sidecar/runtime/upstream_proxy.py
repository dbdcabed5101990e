"""`--upstream-proxy` on the host: finding the proxy and its login, and keeping that from the agent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.upstream import Login, UpstreamProxy, entries, exemption, host_variable
from shepdog_sidecar.runtime.environment import Variable
from shepdog_sidecar.settings import PROXY_AUTH
from shepdog_sidecar.spec import RunSpec

_FROM_VARIABLES = "env"
_WITH_LOGIN = re.compile(r"(?P<scheme>\w+://)?(?P<login>.*)@(?P<rest>[^@]*)", re.DOTALL)


@dataclass(frozen=True)
class Chosen:
    proxy: UpstreamProxy
    no_proxy: list[str]


def choose_proxy(spec: RunSpec, variables: Mapping[str, str]) -> Chosen | None:
    """`variables` are the host's, and those of any env file."""
    if not spec.upstream_proxy:
        return None
    url, no_proxy = spec.upstream_proxy, entries(spec.no_proxy)
    login = variables.get(PROXY_AUTH, "").strip("\r\n")
    if url.lower() == _FROM_VARIABLES:
        url = host_variable("https_proxy") or host_variable("http_proxy")
        if not url:
            return None
        if parts := _WITH_LOGIN.fullmatch(url):
            user, _, password = parts["login"].partition(":")
            url, login = (parts["scheme"] or "") + parts["rest"], login or unquote(f"{user}:{password}")
        no_proxy += filter(_is_understood, entries([host_variable("no_proxy")]))
    return Chosen(UpstreamProxy.parse(url, no_proxy, login), no_proxy)


def _is_understood(entry: str) -> bool:
    """NO_PROXY is written for many programs, and each passes over what is meant for another."""
    try:
        exemption(entry)
    except UsageError:
        return False
    return True


def without_login(variables: dict[str, Variable], login: Login, spec: RunSpec) -> dict[str, Variable]:
    """An env file or a Compose file often passes the proxy on. In the pen it is of no use."""
    blank = Variable("", is_secret=False, is_literal=True)
    kept = {name: blank if login.is_passed_by(name, each.value) else each for name, each in variables.items()}
    places = {name: each.value or "" for name, each in kept.items()}
    places["its command"] = " ".join([*spec.command, spec.check or ""])
    places["its task"] = f"{spec.task or ''} {spec.ask or ''} {spec.ask_body or ''} {spec.ask_header}"
    for place, text in places.items():
        if login.is_in(text):
            raise UsageError(
                f"The agent would get the upstream proxy's password in {place}",
                "Leave it out: only the sidecar talks to the proxy.",
            )
    return kept
