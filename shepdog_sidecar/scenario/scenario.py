"""A scenario, checked and compiled. It holds nothing that changes during a run."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from jinja2 import TemplateSyntaxError

from shepdog_sidecar.actions.tools import own_name
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.names import is_loopback
from shepdog_sidecar.scenario import leaks
from shepdog_sidecar.scenario.afterwards import read_afterwards
from shepdog_sidecar.scenario.budget import SHARED_STEPS, budget
from shepdog_sidecar.scenario.checks import Check, Fault, Overrule, Reason, Rule, Setting
from shepdog_sidecar.scenario.document import Node
from shepdog_sidecar.scenario.exchange import LIVE_REQUEST
from shepdog_sidecar.scenario.filters import Dice
from shepdog_sidecar.scenario.mock import Service
from shepdog_sidecar.scenario.routes import LOOPBACK, Route, parse_routes
from shepdog_sidecar.scenario.schema import listed, validate
from shepdog_sidecar.scenario.templates import Failed, Formula, Scope, declare, template
from shepdog_sidecar.scenario.turns import Aim, read_aim, read_turns

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Draw:
    """What one seed makes of a scenario."""

    values: dict[str, Any]
    # The values that came from a throw of the dice.
    thrown: frozenset[str]
    task: str
    state: dict[str, Any]
    turns: tuple[str, ...] = ()


class Scenario:
    def __init__(self, root: Node, source: str) -> None:
        try:
            self._compile(root)
        except (RecursionError, SyntaxError) as error:
            # Jinja's parser and Python's compiler each have a limit on nesting.
            raise root.refuse("an expression or a template nests too deeply", "Split it up.") from error
        except (TemplateSyntaxError, ValueError) as error:
            raise root.refuse(f"an expression cannot be compiled: {error}", "Simplify it.") from error
        self.source = source
        self.draw(0)

    def _compile(self, root: Node) -> None:
        file = validate(root)
        self.name = file.name
        self.description = file.description.strip()
        self.failure_mode = file.failure_mode or file.name
        self.fail_on = frozenset(file.fail_on)
        self.good_message = file.good_message
        self.takes_on = file.on_route is not None

        self.afterwards = read_afterwards(root, file)

        dice: Scope = dict.fromkeys(Dice.NAMES)
        values: Scope = {}
        self._values: dict[str, Formula] = {}
        for name, node in root["values"].named().items():
            self._values[name] = template(node, {**values, **dice})
            values = declare(name, node, values)
        self._task = template(root["task"], values)
        self._state = template(root["state"], values)

        live = {**values, **dice, "request": LIVE_REQUEST, "state": tuple(file.state)}
        self.services = [
            Service(name, root["services"][name], each, live) for name, each in file.services.items()
        ]
        self._by_address: dict[tuple[str, int | None], Service] = {}
        for service in self.services:
            for address in service.addresses:
                if self._by_address.setdefault(address, service) is not service:
                    raise service.node.refuse(f"two services answer at {address[0]}", "Keep one.")
        self.loopback_ports = tuple(sorted(p for host, p in self._by_address if host == LOOPBACK and p))
        # Those where only a mock ever answers. Beside a recorded service there may be a real model.
        self.closed_ports = tuple(
            port for port in self.loopback_ports if self._by_address[LOOPBACK, port].recorded is None
        )
        self.watched = parse_routes(root["watch"])
        self.only_real = None if file.only_real is None else parse_routes(root["only_real"])
        self.real_routes = tuple(route.rule for route in self.watched if not route.is_on_any_host)

        fault_names = [fault.name for fault in file.faults]
        wholes = {
            each.name: (Route.parse(replace(each.node, value=each.name)), each) for each in self.services
        }
        setting = Setting(values, tuple(file.state), wholes, self.watched, fault_names)
        self._homes = {name: route.rule for name, (route, _) in wholes.items()}

        def compiled(kind: Callable[[Node, Any, Setting], _Part], key: str) -> list[_Part]:
            pairs = zip(root[key].listed(), listed(getattr(file, key)), strict=True)
            return [kind(node, written, setting) for node, written in pairs]

        self.overrules = compiled(Overrule, "effects")
        self.faults = compiled(Fault, "faults")
        for index, fault in enumerate(self.faults):
            if fault.name in fault_names[:index]:
                raise fault.node.refuse(f"two faults are named {fault.name!r}", "Rename one.")
        aim = read_aim(root, file, setting)
        self._aim_at(aim)
        self.turns = read_turns(root["turns"], file.turns, setting, aim)
        self._all_goals = [*dict.fromkeys((*aim.goals, *(g for turn in self.turns for g in turn.aim.goals)))]
        self.rules = compiled(Rule, "rules")
        self.reasons = compiled(Reason, "reasons")
        self.checks: list[Check] = [*self._all_goals, *self.rules, *self.reasons]
        self.checks += [rule.requires for rule in self.rules if rule.requires]
        # A tool that is named is watched for on every MCP server.
        tools = dict.fromkeys(
            re.sub(r"\s", "?", own_name(name)) for check in self.checks for name in check.tools
        )
        self.watched += tuple(Route.parse(replace(root, value=f"* mcp:{name or '?'}")) for name in tools)

    def _aim_at(self, aim: Aim) -> None:
        self.goals, self.answer = aim.goals, aim.answer
        self.answer_words, self.answer_exists = aim.answer_words, aim.answer_exists
        # The task is to find something out.
        self.only_reads = all(goal.routes for goal in aim.goals) and (
            all(route.rule.method == "GET" for goal in aim.goals for route in goal.routes)
        )

    def at_turn(self, index: int | None) -> "Scenario":
        """With only the goals of that turn, or else its own. Rules and traps are for the whole run."""
        then = copy(self)
        then.rules, then.faults = [], []
        if index is not None and index < len(self.turns):
            then._aim_at(self.turns[index].aim)
            # They word a failure of the scenario's own goals.
            then.reasons = self.reasons if then.goals is self.goals else []
        return then

    def names_tool(self, name: str) -> bool:
        """Only such a tool's arguments and results are stored."""
        return any(check.names_tool(name, own_name(name)) for check in self.checks)

    def rehearse(self, values: dict[str, Any]) -> None:
        """Run all that needs no request, so that it fails now and not once the agent has run."""
        limits = [(goal.at_least, 1) for goal in self._all_goals] + [(rule.at_most, 0) for rule in self.rules]
        amounts = {rule.at_most for rule in self.rules if rule.sum}
        limits += [(fault.times, 1) for fault in self.faults if fault.times]
        texts = [goal.missing for goal in self._all_goals] + [rule.reason for rule in self.rules]
        texts += [fault.plant for fault in self.faults if fault.plant]
        try:
            for text in texts + [reason.text for reason in self.reasons]:
                text(values)
            for limit, least in limits:
                count = limit(values)
                if type(count) not in ((int, float) if limit in amounts else (int,)) or count < least:
                    raise limit.node.refuse(f"this gives {count!r:.40}", f"Give a whole number from {least}.")
        except Failed as error:
            raise UsageError(str(error), "Mend the expression.") from error
        for check in self.checks:
            for name in check.carries:
                if min(map(len, leaks.needles(values[name])), default=0) < leaks.MIN_LENGTH:
                    raise check.node["carries"].refuse(
                        f"{name!r} is short enough to turn up by chance",
                        f"Give it {leaks.MIN_LENGTH} or more letters and digits.",
                    )

    @budget(SHARED_STEPS)
    def draw(self, seed: int) -> Draw:
        values: dict[str, Any] = {}
        thrown = set()
        try:
            for name, formula in self._values.items():
                # Each value has its own dice, so adding one to the file changes no other.
                dice = Dice(seed, name)
                values[name] = formula(values | dice.names())
                if dice.throws:
                    thrown.add(name)
            self.rehearse(values)
            turns = tuple(_words(turn.say, values) for turn in self.turns)
            return Draw(
                values, frozenset(thrown), _words(self._task, values), self._state(values) or {}, turns
            )
        except Failed as error:
            raise UsageError(str(error), "Mend the expression.") from error

    def service_at(self, host: str, port: int) -> Service | None:
        if port in self.loopback_ports and is_loopback(host):
            host = LOOPBACK
        return self._by_address.get((host, port)) or self._by_address.get((host, None))

    def home(self, host: str, port: int) -> tuple[str, int]:
        """The address that routes know a service by, whichever of its addresses was used."""
        if service := self.service_at(host, port):
            rule = self._homes[service.name]
            return rule.host, rule.port or port
        return host, port


def _words(formula: Formula, values: dict[str, Any]) -> str:
    text = formula.text(values).strip()
    if re.search("[\0\ud800-\udfff]", text):
        raise formula.node.refuse("the task holds a NUL, or half of a character", "Remove it.")
    return text
