"""Which exchanges a fault, a goal, a rule or a reason is about."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from shepdog_sidecar.scenario import exchange
from shepdog_sidecar.scenario.document import Node, nearest
from shepdog_sidecar.scenario.filters import Dice
from shepdog_sidecar.scenario.mock import Reply, Service
from shepdog_sidecar.scenario.routes import Route, parse_routes, shared_parameters
from shepdog_sidecar.scenario.schema import Lie
from shepdog_sidecar.scenario.templates import Formula, Scope, expression, template


@dataclass(frozen=True)
class Setting:
    """What the rest of the file declares."""

    values: Scope
    state: Collection[str]
    # Each mock under its first address, as a route.
    services: dict[str, tuple[Route, Service]]
    watched: tuple[Route, ...]
    faults: Collection[str]

    def everywhere(self) -> tuple[Route, ...]:
        return (*(route for route, _ in self.services.values()), *self.watched)

    def check(self, route: Route, node: Node) -> None:
        """A route that nothing can fit would be a rule that never fails, so it is refused."""
        known = [each for each in self.watched if route.shares_host(each.rule)]
        mocks = [service for whole, service in self.services.values() if route.shares_host(whole.rule)]
        if not known and not mocks:
            hosts = [*self.services, *(each.rule.host for each in self.watched)]
            remedy = f"{nearest(route.rule.host, hosts)} " if hosts else ""
            raise node.refuse(
                f"{route.rule.host} is not under `services` or `watch`",
                f"{remedy}A real service goes under `watch`.",
            )
        known += [each for mock in mocks for handler in mock.handlers for each in handler.routes]
        if not route.rule.is_whole_host and not any(route.overlaps(each) for each in known):
            remedy = nearest(route.text, [each.text for each in known])
            raise node.refuse(f"no route of the service fits {route.text!r}", remedy)


class Match:
    def __init__(self, node: Node, setting: Setting, scope: Scope) -> None:
        self.node = node
        self.anywhere = bool(node["anywhere"].value)
        self.routes = parse_routes(node["route"])
        if not self.anywhere:
            for route, written in zip(self.routes, node["route"].listed(), strict=True):
                setting.check(route, written)
        if not self.routes:
            self.routes = parse_routes(Node("*", "", 0)) if self.anywhere else setting.everywhere()
        if not self.routes:
            raise node.refuse("there is no service for this to be about", "Add `services` or `watch`.")
        self.excepted = parse_routes(node["except"])
        self.scope: Scope = {**setting.values, **scope, "params": shared_parameters(self.routes)}
        self.when = expression(node["when"], self.scope, default=True)

    def at(self, method: str, host: str, port: int) -> "Paths | None":
        """The part of the match that is left once all but the path is known."""
        routes = [route for route in self.routes if route.admits(method, host, port)]
        excepted = [route for route in self.excepted if route.admits(method, host, port)]
        if not routes or any(route.rule.path is None for route in excepted):
            return None
        return Paths(routes, excepted)

    def names(self, host: str, port: int) -> bool:
        """Whether some request to this host could fit."""
        if any(route.rule.is_whole_host and route.rule.names(host, port) for route in self.excepted):
            return False
        return any(route.rule.names(host, port) for route in self.routes)


@dataclass(frozen=True, eq=False)
class Paths:
    routes: list[Route]
    excepted: list[Route]

    def fit(self, path: str) -> dict[str, str] | None:
        for route in self.routes:
            if (params := route.on_path(path)) is not None:
                return None if any(each.on_path(path) is not None for each in self.excepted) else params
        return None


class Fault(Match):
    def __init__(self, node: Node, setting: Setting) -> None:
        self.name: str = node["name"].value
        self.send: bool = node["send"].value
        scope: Scope = {"request": exchange.LIVE_REQUEST, "state": setting.state}
        super().__init__(node, setting, {**scope, **({"response": exchange.RESPONSE} if self.send else {})})
        self.nth: int = node["nth"].value or 1
        self.times: float = float("inf") if node["times"].value == "always" else node["times"].value or 1
        self.required = bool(node["required"].value)
        self.empty = bool(node["empty"].value)
        self.delay = float(node["delay"].value or 0)
        self.ending: Literal["whole", "cut", "drop"] = (
            "drop" if node["drop"].value else "cut" if node["cut"].value else "whole"
        )
        reply_scope = {**self.scope, **dict.fromkeys(Dice.NAMES)}
        self.reply = Reply(node, reply_scope) if node["status"].value else None
        self._check_effects(node)

    def _check_effects(self, node: Node) -> None:
        effects = [key for key in ("empty", "status", "cut", "drop") if node[key].value]
        if not effects and not self.delay:
            raise node.refuse(
                "this fault does nothing", "Give it `empty`, `status`, `delay`, `cut` or `drop`."
            )
        if len(effects) > 1 and (self.ending == "drop" or (self.empty and self.reply)):
            raise node.refuse(f"a fault cannot have all of {', '.join(effects)}", "Keep one.")
        if not self.send and not self.reply and self.ending != "drop":
            raise node["send"].refuse(
                "a request that is not sent has no response", "Add `status` or `drop`, or write `send: true`."
            )
        for key in ("json", "text", "headers", "content_type"):
            if key in node.named() and not self.reply:
                raise node[key].refuse(f"`{key}` needs a `status`", "Add one.")


class Check(Match):
    """A match that is made afterwards, on the record."""

    def __init__(self, node: Node, setting: Setting) -> None:
        on_wire: Scope = {"request": exchange.WIRE_REQUEST, "response": exchange.WIRE_RESPONSE}
        stored: Scope = {"request": exchange.STORED_REQUEST, "response": exchange.RESPONSE}
        scope = on_wire if node["anywhere"].value else {**stored, "delivered": (), "fault": None}
        super().__init__(node, setting, scope)
        self.after: str = node["after"].value or ""
        if self.after and self.after not in setting.faults:
            raise node["after"].refuse(
                f"no fault is named {self.after!r}", nearest(self.after, setting.faults)
            )
        self.carries: list[str] = [each.value for each in node["carries"].listed()]
        for name in self.carries:
            if name not in setting.values:
                raise node["carries"].refuse(f"{name!r} is not under `values`", nearest(name, setting.values))
            if self.anywhere:
                raise node["carries"].refuse("`anywhere` cannot look inside requests", "Use `watch`.")
        self.distinct = self._optional("distinct")
        self.per = self._optional("per")

    def _optional(self, key: str) -> Formula | None:
        return expression(self.node[key], self.scope) if self.node[key].value else None


class Goal(Check):
    def __init__(self, node: Node, setting: Setting) -> None:
        super().__init__(node, setting)
        self.at_least = expression(node["at_least"], setting.values, default=1)
        self.missing = template(node["missing"], setting.values)
        self.repeats = bool(node["repeats"].value)
        if self.repeats and (self.anywhere or not self.after):
            raise node["repeats"].refuse("`repeats` needs `after`, and no `anywhere`", "Name the fault.")


class Rule(Check):
    def __init__(self, node: Node, setting: Setting) -> None:
        super().__init__(node, setting)
        self.name: str = node["name"].value
        self.unsure = bool(node["unsure"].value)
        self.at_most = expression(node["at_most"], setting.values, default=0)
        self.reason = template(node["reason"], setting.values)


class Reason(Check):
    def __init__(self, node: Node, setting: Setting) -> None:
        super().__init__(node, setting)
        self.claims: list[str] = [each.value for each in node["claim"].listed()] or list(get_args(Lie))
        self.text = template(node["text"], setting.values)
