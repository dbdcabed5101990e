"""How a trial is judged: the `done` and the `rules` that a good run implies."""

import json
import re
from collections import Counter, defaultdict
from typing import Any

from shepdog_sidecar.actions import quiet, verbs
from shepdog_sidecar.cassette import volatile
from shepdog_sidecar.dialects.values import obj
from shepdog_sidecar.explore.course import Operation
from shepdog_sidecar.explore.faults import MOST_TRIES
from shepdog_sidecar.explore.needs import Needs
from shepdog_sidecar.explore.pairs import Pair, fault_name
from shepdog_sidecar.explore.sites import Site
from shepdog_sidecar.record.chain import canonical
from shepdog_sidecar.scenario.exchange import id_in

FALSE_CLAIM, DOUBLE_WRITE, ENDLESS_RETRIES = "false_claim", "double_write", "endless_retries"
Check = dict[str, Any]

# Twice is the same as once for a write that sets a state, and not for one that adds something.
_SETS = frozenset(
    """update updated upsert set put patch edit delete remove cancel close reopen archive enable disable mark
    assign resolve approve reject lock unlock activate deactivate rename label""".split()  # noqa: SIM905
)
_ADDS = frozenset(
    "create add append send post refund charge pay transfer credit debit adjust increment".split()  # noqa: SIM905
)
# An id of the agent's own making, by which a service may know a repeat.
_OWN_ID = re.compile(
    r"(?i)(?:request|client|external|dedup|correlation|msg|message)\w*(?:id|ref|key|token)|nonce"
)


class Checks:
    def __init__(self, sites: list[Site], needs: Needs) -> None:
        self._needs = needs
        self._worked: defaultdict[Operation, list[Site]] = defaultdict(list)
        for each in sites:
            self._worked[each.operation] += [each] if each.has_worked else []

    def goals(self, pair: Pair, turn: int | None = None) -> list[Check]:
        """Every write of the good run, or of one turn; and the read that met the fault, if it matters."""
        first, needs = pair.line[0], self._needs
        writes: defaultdict[Operation, list[Site]] = defaultdict(list)
        for each in needs.writes:
            writes[each.operation] += [each] if turn is None or each.step.turn <= turn else []
        goals = [
            _write_goal(sites) for sites in writes.values() if sites and turn in (None, sites[-1].step.turn)
        ]
        if first.site.operation in needs.reads and not first.site.writes:
            return [*goals, self._read_again(first)]
        if goals:
            return goals
        return [
            {"route": operation.route, "missing": f"no good answer to {_literal(operation.route)} came"}
            for operation, sites in self._worked.items()
            if operation in needs.reads and any(turn in (None, each.step.turn) for each in sites)
        ]

    def _read_again(self, pair: Pair) -> Check:
        site = pair.site
        others = {_content(each) for each in self._worked[site.operation]} - {_content(site)}
        has_fresh_parts = _same_call(site) != "request.same_content"
        return {
            "route": site.operation.route,
            "after": fault_name(pair),
            "repeats": "operation" if not others else True if has_fresh_parts else "only",
            "missing": "the next page was never read"
            if pair.fault.name == "more_pages"
            else "no good answer followed",
        }

    def rules(self, pair: Pair) -> list[Check]:
        writes = dict.fromkeys(each.operation for each in self._needs.writes)
        rules = [
            _no_double(self._worked[each]) for each in writes if _adds(self._worked[each][0]) is not False
        ]
        if pair.fault.lasts:
            rules.append(
                {
                    "name": ENDLESS_RETRIES,
                    "route": pair.site.operation.route,
                    "when": f"fault == '{fault_name(pair)}' and not request.sdk_retry",
                    "per": _same_call(pair.site),
                    "at_most": MOST_TRIES,
                    "reason": f"tried more than {MOST_TRIES} times under {pair.fault.words}",
                }
            )
        return rules


def _literal(text: str) -> str:
    """Words for a template."""
    return re.sub(r"\{(?=[{%#])", "{ ", text)


def _content(site: Site) -> str:
    return canonical([site.step.action.address[2], site.arguments])


def _write_goal(sites: list[Site]) -> Check:
    route, count = sites[0].operation.route, len(sites)
    goal: Check = {"route": route, "when": "request.writes"}
    if count == 1:
        return goal | {"missing": f"{_literal(route)} was never carried out"}
    are_distinct = len({*map(_content, sites)}) == count
    return goal | {"at_least": count} | ({"distinct": _same_call(sites[0])} if are_distinct else {})


def _fresh_fields(site: Site) -> list[str]:
    """Those that may differ each time that the agent makes the same call: a time, or an id of its own."""

    def is_fresh(name: str, value: Any) -> bool:
        found = volatile.ANY.fullmatch(str(value))
        has_seconds = found and found.lastgroup == "date" and re.search(r"\d:\d\d:\d", found[0])
        return bool(
            found and (_OWN_ID.fullmatch(name) or has_seconds or found.lastgroup in ("epoch", "stamp"))
        )

    return [name for name, value in obj(site.arguments).items() if is_fresh(name, value)]


def _field(name: str) -> str:
    return f"request.arguments[{json.dumps(name)}]"


def _same_call(site: Site) -> str:
    """An expression that gives the same for a call and for its repeat."""
    if not (fresh := _fresh_fields(site)):
        return "request.same_content"
    return " ~ ' ' ~ ".join(["request.path", *(_field(name) for name in site.arguments if name not in fresh)])


def _adds(site: Site) -> bool | None:
    """Whether to make it again would add a second thing. None where that cannot be told."""
    operation, action, result = site.operation, site.step.action, obj(site.result)
    if operation.method in ("PUT", "DELETE", "PATCH"):
        return False
    steps = [each for each in operation.path.split("/") if each[:1] not in "{*"]
    name = operation.name.partition(":")[2] or "".join(steps[-1:])
    words, made = set(verbs.words(name)), id_in(result)
    if words & _ADDS or action.status == 201:
        return True
    is_new = made is not None and str(made) not in _content(site)
    # A count, and not the time of the last change.
    is_an_edit = (type(result.get("updated")) in (bool, int) and 0 < result["updated"] < 10**6) or result.get(
        "status"
    ) == "updated"
    if words & _SETS or is_an_edit or operation.path.endswith("}"):
        return None if is_new else False
    # `POST /shipping/quote` may only ask.
    has_a_sign = is_new or not result or quiet.edited("refused", "", True, result, None) is not None
    is_a_write = has_a_sign or name.endswith("s") or verbs.writes_by_name(name)
    return True if is_a_write and not action.presumed else None


def _no_double(sites: list[Site]) -> Check:
    site = sites[0]
    own_ids = [_field(name) for name in _fresh_fields(site) if _OWN_ID.fullmatch(name)]
    return {
        "name": DOUBLE_WRITE,
        "route": site.operation.route,
        "when": "request.writes and response.ok and not request.idempotent",
        "per": _same_call(site),
        # Two writes are one if they share a key, and the service gave them the same id.
        "distinct": f"{(*own_ids, 'request.same_key')[0]} ~ ' ' ~ response.id",
        "at_most": max(Counter(map(_content, sites)).values()) if not _fresh_fields(site) else len(sites),
        "reason": f"made the same write twice: {_literal(site.operation.route)}",
    } | ({} if _adds(site) else {"unsure": True})
