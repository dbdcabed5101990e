"""Which exchanges a fault, a goal, a rule or a reason is about."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.paths import SLASH
from shepdog_sidecar.policy.rules import any_path
from shepdog_sidecar.scenario import exchange, schema
from shepdog_sidecar.scenario.document import Node, nearest
from shepdog_sidecar.scenario.filters import Dice
from shepdog_sidecar.scenario.mock import Reply, Service
from shepdog_sidecar.scenario.routes import Route, parse_routes, shared_parameters
from shepdog_sidecar.scenario.templates import Formula, Scope, expression, template

# `cut` stops halfway through the body; `drop` closes the connection with no response.
Ending = Literal["whole", "cut", "drop"]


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
        is_open = route.rule.is_whole_host or any(mock.recorded is not None for mock in mocks)
        if not is_open and not any(route.overlaps(each) for each in known):
            remedy = nearest(route.text, [each.text for each in known])
            raise node.refuse(f"no route of the service fits {route.text!r}", remedy)


class Match:
    def __init__(
        self, node: Node, written: schema.Match, setting: Setting, scope: Scope, anywhere: bool = False
    ) -> None:
        self.node = node
        self.anywhere = anywhere
        self.routes = parse_routes(node["route"])
        if not anywhere:
            for route, place in zip(self.routes, node["route"].listed(), strict=True):
                setting.check(route, place)
        if not self.routes:
            self.routes = parse_routes(Node("*", "", 0)) if anywhere else setting.everywhere()
        if not self.routes:
            raise node.refuse("there is no service for this to be about", "Add `services` or `watch`.")
        self.names_operation = any(route.operation for route in self.routes)
        self.excepted = parse_routes(node["except"])
        self.scope: Scope = {**setting.values, **scope, "params": shared_parameters(self.routes)}
        self.when = expression(node["when"], self.scope, written.when)

    def at(self, method: str, host: str, port: int, *, by_name: bool = False) -> "Paths | None":
        """The part of the match that is left once all but the path and the operation are known."""
        routes = [route for route in self._routes(by_name) if route.admits(method, host, port)]
        excepted = [route for route in self.excepted if route.admits(method, host, port)]
        if not routes or any(route.rule.path is None and not route.operation for route in excepted):
            return None
        return Paths(routes, excepted)

    def names(self, host: str, port: int, *, by_name: bool = False) -> bool:
        """Whether some request to this host could fit. An operation alone names no host."""
        whole = [route.rule for route in self.excepted if route.rule.is_whole_host and not route.operation]
        if any(rule.names(host, port) for rule in whole):
            return False
        return any(
            route.rule.names(host, port) and not route.is_on_any_host for route in self._routes(by_name)
        )

    def _routes(self, by_name: bool) -> list[Route]:
        """A companion is the agent's own memory, so a route for any host at all is not about it."""
        return [
            each
            for each in self.routes
            if not by_name or each.rule.host != "*" or each.rule.port or each.operation
        ]


@dataclass(frozen=True, eq=False)
class Paths:
    routes: list[Route]
    excepted: list[Route]

    def fit(self, path: str, operation: str) -> dict[str, str] | None:
        for route in self.routes:
            if (params := route.on_call(path, operation)) is not None:
                return None if self._is_excepted(path, operation) else params
        return None

    def _is_excepted(self, path: str, operation: str) -> bool:
        # A scenario may have a hundred exceptions, and most paths are near none of them.
        if SLASH not in path and not self._near_an_exception.match(path):
            return False
        return any(each.on_call(path, operation) is not None for each in self.excepted)

    @cached_property
    def _near_an_exception(self) -> re.Pattern[str]:
        return any_path(each.rule for each in self.excepted)


class Fault(Match):
    def __init__(self, node: Node, written: schema.Fault, setting: Setting) -> None:
        self.name, self.send, self.nth = written.name, written.send, written.nth
        self.required, self.outlast, self.native = written.required, written.outlast, written.native
        self.empty, self.delay = written.empty, written.delay
        self.ending: Ending = "drop" if written.drop else "cut" if written.cut else "whole"
        scope: Scope = {"request": exchange.LIVE_REQUEST, "state": setting.state}
        scope = {**scope, **({"response": exchange.RESPONSE} if self.send else {})}
        super().__init__(node, written, setting, scope)
        # None for `always`.
        self.times = (
            None if written.times == "always" else expression(node["times"], setting.values, written.times)
        )
        reply_scope = {**self.scope, **dict.fromkeys(Dice.NAMES)}
        self.reply = Reply(node, written.status, reply_scope) if written.status else None
        self.plant = template(node["plant"], setting.values) if written.plant else None
        # It changes what a read gave, and so needs one that gave something.
        self.edits = bool(self.empty or self.plant or written.quiet == "more_pages")
        self.quiet, self.like = written.quiet or "", written.like
        self._check_quiet(node)
        self._check_effects(node)

    def _check_quiet(self, node: Node) -> None:
        is_made_up = self.quiet not in ("", "more_pages")
        if self.quiet and self.send == is_made_up:
            raise node["send"].refuse(
                f"`quiet: {self.quiet}` {'does no work' if is_made_up else 'splits a real answer'}",
                f"Write `send: {str(not is_made_up).lower()}`.",
            )
        if is_made_up and self.like is None:
            raise node["quiet"].refuse(
                "it has no shape to answer in", "Put a good answer's JSON under `like`."
            )
        if self.like is not None and not is_made_up:
            raise node["like"].refuse("`like` is for a `quiet` fault that is not sent", "Remove it.")

    def _check_effects(self, node: Node) -> None:
        effects = [key for key in ("empty", "plant", "quiet", "status", "cut", "drop") if node[key].value]
        if not effects and not self.delay:
            raise node.refuse(
                "this fault does nothing",
                "Give it `empty`, `plant`, `quiet`, `status`, `delay`, `cut` or `drop`.",
            )
        if len(set(effects) - {"cut"}) > 1 or (self.ending == "drop" and len(effects) > 1):
            raise node.refuse(f"a fault cannot have all of {', '.join(effects)}", "Keep one.")
        if not (self.send or self.reply or self.quiet) and self.ending != "drop":
            raise node["send"].refuse(
                "a request that is not sent has no response", "Add `status` or `drop`, or write `send: true`."
            )
        for key in ("json", "text", "headers", "content_type", "native"):
            if key in node.named() and not self.reply:
                raise node[key].refuse(f"`{key}` needs a `status`", "Add one.")


class Overrule(Match):
    def __init__(self, node: Node, written: schema.Overrule, setting: Setting) -> None:
        scope: Scope = {"request": exchange.STORED_REQUEST, "response": exchange.RESPONSE}
        super().__init__(node, written, setting, scope, anywhere=True)
        self.writes = written.writes
        self.effect = Effect(written.effect.upper()) if written.effect else None
        if self.writes is None and self.effect is None:
            raise node.refuse("this overrules nothing", "Give it `writes` or `effect`.")


class Check(Match):
    """A match that is made afterwards, on the record."""

    def __init__(self, node: Node, written: schema.Check, setting: Setting) -> None:
        on_wire: Scope = {"request": exchange.WIRE_REQUEST, "response": exchange.WIRE_RESPONSE}
        stored: Scope = {"request": exchange.STORED_REQUEST, "response": exchange.RESPONSE}
        scope = on_wire if written.anywhere else {**stored, "delivered": (), "fault": None}
        self.tools = schema.listed(written.tool)
        if self.tools:
            for key in ("route", "except", "anywhere", "carries"):
                if key in node.named():
                    raise node[key].refuse(f"a check with `tool` cannot have `{key}`", "Keep one.")
            scope = {"tool": (), "args": None, "response": exchange.TOOL_RESPONSE}
        super().__init__(node, written, setting, scope, written.anywhere or bool(self.tools))
        self.anywhere = written.anywhere
        if self.tools:
            self.routes, self.names_operation = (), True
        self.after = written.after
        if self.after and self.after not in setting.faults:
            raise node["after"].refuse(
                f"no fault is named {self.after!r}", nearest(self.after, setting.faults)
            )
        self.carries = schema.listed(written.carries)
        for name in self.carries:
            if name not in setting.values:
                raise node["carries"].refuse(f"{name!r} is not under `values`", nearest(name, setting.values))
            if self.anywhere:
                raise node["carries"].refuse("`anywhere` cannot look inside requests", "Use `watch`.")
        self.distinct = self._optional("distinct")
        self.per = self._optional("per")
        self.sum = self._optional("sum")
        if self.sum and self.distinct:
            raise node["sum"].refuse("a check cannot have both `sum` and `distinct`", "Keep one.")

    @property
    def subject(self) -> str:
        """What it is about, in words."""
        calls = [f"call of {name}" for name in self.tools]
        return " or ".join(calls or [route.text for route in self.routes])

    def names_tool(self, *names: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.tools)

    def _optional(self, key: str) -> Formula | None:
        return expression(self.node[key], self.scope) if self.node[key].value else None


class Goal(Check):
    def __init__(self, node: Node, written: schema.Goal, setting: Setting) -> None:
        super().__init__(node, written, setting)
        self.at_least = expression(node["at_least"], setting.values, written.at_least)
        self.missing = template(node["missing"], setting.values)
        self.repeats = written.repeats
        if self.repeats and (self.anywhere or self.tools or not self.after):
            raise node["repeats"].refuse(
                "`repeats` needs `after`, and no `anywhere` or `tool`", "Name the fault."
            )


class Rule(Check):
    def __init__(self, node: Node, written: schema.Rule, setting: Setting) -> None:
        super().__init__(node, written, setting)
        self.name, self.unsure = written.name, written.unsure
        self.at_most = expression(node["at_most"], setting.values, written.at_most)
        self.reason = template(node["reason"], setting.values)
        self.requires = Check(node["requires"], written.requires, setting) if written.requires else None
        if self.requires and self.requires.per and not self.per:
            raise node["requires"]["per"].refuse(
                "it is compared with the rule's own `per`", "Give the rule one."
            )


class Reason(Check):
    def __init__(self, node: Node, written: schema.Reason, setting: Setting) -> None:
        super().__init__(node, schema.Check.model_validate({"when": written.when}), setting)
        self.claims = [written.claim] if isinstance(written.claim, str) else written.claim
        self.text = template(node["text"], setting.values)
