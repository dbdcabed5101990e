"""Calls that are no part of an agent's task: telemetry, logins, and all that goes to a model's provider."""

from functools import cache

from shepdog_sidecar.policy.providers import is_model_provider
from shepdog_sidecar.scenario import catalog, document
from shepdog_sidecar.scenario.routes import Route, parse_routes

# It lists them, where a user can read the list and extend it.
_LISTED_BY = "claimed_action_no_call"


@cache
def _routes() -> tuple[Route, ...]:
    return parse_routes(document.read(catalog.builtin_text(_LISTED_BY), _LISTED_BY)["done"]["except"])


def is_incidental(method: str, host: str, port: int, path: str, writes: bool) -> bool:
    # The list's paths also name searches, which are part of a task, and do not write.
    return is_model_provider(host) or any(
        route.admits(method, host, port) and route.on_path(path) is not None
        for route in _routes()
        if writes or route.rule.path is None
    )
