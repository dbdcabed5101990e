"""An action of a stored run, as a scenario's expressions see it."""

from dataclasses import replace
from typing import Any

from shepdog_sidecar.actions.action import Action
from shepdog_sidecar.actions.effect import Effect, Said, effect_of
from shepdog_sidecar.record.events import Http
from shepdog_sidecar.record.stored import Content, StoredExchange
from shepdog_sidecar.scenario.checks import Check, Overrule
from shepdog_sidecar.scenario.exchange import Unseen, View, request_view, response_view

_NOT_STORED = StoredExchange()


def names_of(action: Action) -> dict[str, Any]:
    event, stored, facts = action.event, action.stored or _NOT_STORED, action.facts
    methods = event.mcp_methods if isinstance(event, Http) else None
    request = {
        "method": event.method,
        "host": event.host,
        "port": event.port,
        "path": event.whole_path or event.path,
        "operation": action.operation,
        "writes": action.writes,
        "handshake": action.handshake,
        "mcp": [*(methods or ())] if action.operation.startswith("mcp:") else None,
    }
    if stored.number is not None:
        request |= {"number": stored.number, "sdk_retry": stored.sdk_retry}
    return {
        "request": request_view(request, facts, stored.request),
        "response": response_view(action.status, action.effect, facts, stored.response),
        "delivered": action.delivered,
        "fault": action.fault or None,
    }


def tool_names_of(action: Action, check: Check) -> dict[str, Any]:
    """For a check with `tool`. `args` is a plain value, so it is read only if an expression uses it."""
    facts = action.facts
    known: dict[str, Any] = {"effect": action.effect.lower()}
    known |= {} if action.effect is Effect.UNKNOWN else {"ok": action.effect is Effect.SUCCEEDED}
    names = {"tool": action.tool_names[-1], "response": View(known, Content(), facts.result or Content())}
    if any("args" in each.uses for each in (check.when, check.distinct, check.per, check.sum) if each):
        names["args"] = View({}, Content(), facts.arguments or Content()).field("arguments")
    return names


def overruled(action: Action, overrules: list[tuple[Overrule, dict[str, Any]]]) -> Action:
    """For each of `writes` and the effect, the first overrule that holds. Each comes with its own names."""
    writes = effect = None
    for overrule, names in overrules:
        try:
            if overrule.when(names | names_of(action)):
                writes = overrule.writes if writes is None else writes
                effect = effect or overrule.effect
        except Unseen:
            effect = effect or (overrule.effect and Effect.UNKNOWN)
    if action.effect is Effect.NOT_SENT:
        effect = None
    elif effect is None and writes not in (None, action.writes) and (action.status or 300) >= 300:
        effect = effect_of(sent=True, writes=bool(writes), status=action.status, said=Said.NOTHING)
    action = action if writes is None else replace(action, writes=writes, presumed=False)
    return replace(action, effect=effect or action.effect, partial=action.partial and not effect)


def repeats(action: Action, earlier: Action) -> bool:
    """The same request again, perhaps with fields added."""
    if action.facts.same_content is not None and action.facts.same_content == earlier.facts.same_content:
        return True
    where = [(each.event.method, each.address[::2], each.operation) for each in (action, earlier)]
    if where[0] != where[1]:
        return False
    this: View
    this, that = (names_of(each)["request"] for each in (action, earlier))
    if not (isinstance(this.arguments, dict) and isinstance(that.arguments, dict)):
        return False
    return bool(that.arguments or not that.text) and that.arguments.items() <= this.arguments.items()


def carried(action: Action, names: list[str]) -> list[str]:
    sought = action.stored.carries if action.stored else {}
    found = [name for name in names if sought.get(name)]
    if not found and not all(name in sought for name in names):
        raise Unseen
    return found
