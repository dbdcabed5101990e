"""The narrowest rules that let a run's traffic through again, though its ids will differ."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.masking import MASK
from shepdog_sidecar.policy.names import as_address
from shepdog_sidecar.settings import PolicySettings

# Past this many for one method and host, the agent is browsing, and they give way to what they share.
_MAX_PATHS = 20
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_PLAIN = re.compile(r"[\w.~@:+,=$-]*", re.ASCII)
# A number; a name with three digits in a row; or a long run of letters and digits mixed.
_ID = re.compile(r"[0-9]+|.*[0-9]{3}.*|(.*[_-])?(?=[A-Za-z]*[0-9])[A-Za-z0-9]{12,}")
_DATED_VERSION = re.compile(r"v?20[0-9]{2}-[0-9]{2}(-[0-9]{2})?")


@dataclass(frozen=True)
class Route:
    method: str | None
    host: str
    port: int
    path: str

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.method or ''} {host}:{self.port}{self.path}".strip()


def routes_for(targets: Collection[Target]) -> dict[Target, Route]:
    """A target is left out if no rule can name its host."""
    routes = {target: route for target in targets if (route := _route(target))}
    paths: dict[tuple[str | None, str, int], set[str]] = {}
    for route in routes.values():
        paths.setdefault((route.method, route.host, route.port), set()).add(route.path)
    shared = {
        key: "/*" if "" in many else os.path.commonpath([*many]).partition("/*")[0].rstrip("/") + "/*"
        for key, many in paths.items()
        if len(many) > _MAX_PATHS
    }
    return {
        target: Route(*key, shared[key])
        if (key := (route.method, route.host, route.port)) in shared
        else route
        for target, route in routes.items()
    }


def allow_list(routes: Collection[Route]) -> list[str]:
    whole = {(route.host, route.port) for route in routes if not (route.method or route.path)}
    kept = {each for each in routes if (each.host, each.port) not in whole or not (each.method or each.path)}
    return [*map(str, sorted(kept, key=lambda each: (each.host, each.port, each.path, each.method or "")))]


def _route(target: Target) -> Route | None:
    labels = [
        "*" if MASK.strip("[]") in label and "]" in label else label for label in target.host.split(".")
    ]
    host = ".".join(labels)
    # A star that the agent put in a name must not become a wildcard, nor may a mask cover a whole domain.
    if "*" in target.host or "*" in labels[-2:] or not (as_address(host) or re.fullmatch(r"[\w.*-]+", host)):
        return None
    method = target.method if target.method in _METHODS else None
    # The policy reads a path in several ways, so it has the last word on whether a rule is wide enough.
    for path in (_general(target.path), "") if target.path else ("",):
        if _admits(route := Route(method, host, target.port, path), target):
            return route
    return None


def _general(path: str) -> str:
    segments = [
        "*"
        if not _PLAIN.fullmatch(each) or (_ID.fullmatch(each) and not _DATED_VERSION.fullmatch(each))
        else each
        for each in path.split("/")
    ]
    return "/" + "/".join(filter(None, segments))


def _admits(route: Route, target: Target) -> bool:
    try:
        return Policy(PolicySettings("listed", [str(route)])).check(target) is None
    except UsageError:
        return False
