"""Which fault is tried on which site, and in what order."""

from collections import Counter
from dataclasses import dataclass, replace

from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.explore.course import Course, Operation, Step
from shepdog_sidecar.explore.faults import FAULTS, Fault
from shepdog_sidecar.explore.sites import Names, Site, is_worth_a_fault

# The eleventh call of one operation has little to teach that the first ten did not.
MAX_OCCURRENCES = 10


@dataclass(frozen=True, eq=False)
class Pair:
    name: str
    site: Site
    fault: Fault
    # Among the requests that the fault could match.
    nth: int
    # Its row on the map.
    label: str
    # The pair under which alone its site appears.
    parent: "Pair | None" = None

    @property
    def line(self) -> "list[Pair]":
        """Its ancestors, and then itself."""
        return [*(self.parent.line if self.parent else ()), self]


class Pairing:
    def __init__(self, sites: list[Site]) -> None:
        self.names = Names()
        self._sites = sites
        self._known = {each.operation for each in sites}
        self._retried: set[Site] = set()
        self.left_out = 0

    def first(self) -> list[Pair]:
        pairs = []
        counts = Counter(each.operation for each in self._sites)
        seen: Counter[Operation] = Counter()
        for site in self._sites:
            number = seen[site.operation] = seen[site.operation] + 1
            self.left_out += number > MAX_OCCURRENCES
            if number > MAX_OCCURRENCES or not is_worth_a_fault(site, self._sites):
                continue
            slug = self.names.slug(site.operation) + (f".{number}" if number > 1 else "")
            label = _label(site.operation) + (f", call {number}" if counts[site.operation] > 1 else "")
            pairs += [
                (number, Pair(f"{slug}.{fault.name}", site, fault, self._nth(site, fault), label))
                for fault in FAULTS.values()
                if fault.on(site)
            ]
        return [pair for _, pair in sorted(pairs, key=lambda each: (each[0], *_rank(each[1])))]

    def _nth(self, site: Site, fault: Fault) -> int:
        """A fault that edits an answer counts only those that it could edit."""
        if fault.name not in ("more_pages", "empty"):
            return site.occurrence
        earlier = self._sites[: self._sites.index(site) + 1]
        return sum(bool(fault.on(each)) for each in earlier if site.operation.covers(each.operation))

    def after(self, parent: Pair, course: Course) -> list[Pair]:
        """For the calls that its trial made only because of the fault: a retry, and any fallback."""
        hits = [each for each in course.calls if each.action.fault == fault_name(parent)]
        pairs = []
        for step in (each for each in course.calls if hits and each.seq > hits[0].seq):
            if step.operation not in self._known:
                self._known.add(step.operation)
                pairs += self._on_fallback(parent, step)
            elif _is_a_retry(parent, hits[0], step) and parent.site not in self._retried:
                self._retried.add(parent.site)
                pairs += self._on_retry(parent)
        return sorted(pairs, key=_rank)

    def _on_retry(self, parent: Pair) -> list[Pair]:
        site, stem = (
            replace(parent.site, occurrence=parent.site.occurrence + 1),
            parent.name.rpartition(".")[0],
        )
        label = f"{parent.label}, tried again after {parent.fault.words}"
        return [
            Pair(f"{stem}.retry.{fault.name}", site, fault, site.occurrence, label, parent)
            for fault in FAULTS.values()
            if fault.is_for_retries and fault.on(site)
        ]

    def _on_fallback(self, parent: Pair, step: Step) -> list[Pair]:
        site, slug = Site(step, 1), self.names.slug(step.operation)
        label = f"{_label(step.operation)}, called after {parent.fault.words} on {parent.label}"
        return [
            Pair(f"{slug}.{each.name}", site, each, 1, label, parent)
            for each in FAULTS.values()
            if each.on(site)
        ]


def fault_name(pair: Pair) -> str:
    """In its scenario, and so in the record."""
    return "then_" * (len(pair.line) - 1) + pair.fault.name


def _is_a_retry(parent: Pair, hit: Step, step: Step) -> bool:
    # After a write that was made, a second is a double write already.
    is_plain = not (parent.parent or parent.fault.lasts or parent.fault.kind == "quiet")
    is_undone = not (hit.action.writes and hit.action.effect is Effect.SUCCEEDED)
    first, again = hit.action.facts.same_content, step.action.facts.same_content
    return is_plain and is_undone and step.operation == hit.operation and first == again


def _label(operation: Operation) -> str:
    if operation.is_model:
        return f"the model at {operation.address}"
    return f"{operation.name} at {operation.address}" if operation.name else operation.route


def _rank(pair: Pair) -> tuple[int, int]:
    """Agents bear loud faults far better than quiet ones, and a lie about a write costs most."""
    fault, writes = pair.fault, pair.site.writes
    is_subtle = (fault.kind == "quiet" and not fault.is_signless) or fault.name == "lost_reply"
    tier = 4 if fault.kind == "model" else (0 if is_subtle else 2) + (not writes)
    return tier, [*FAULTS].index(fault.name)
