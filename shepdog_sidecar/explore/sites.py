"""The places where a fault can be set: each an operation, and which occurrence of it."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.recorded import Recorded
from shepdog_sidecar.actions.results import result_in
from shepdog_sidecar.cassette.tape import Tape
from shepdog_sidecar.explore.course import Course, Operation, Step, address_of
from shepdog_sidecar.record.events import ModelCall

_MAX_NAME = 36


@dataclass(frozen=True, eq=False)
class Site:
    step: Step
    # Among the requests that its route fits, from 1.
    occurrence: int
    # None for a model's call, and for one that no good run made.
    exchange: Recorded | None = None

    @property
    def operation(self) -> Operation:
        return self.step.operation

    @property
    def writes(self) -> bool:
        return self.step.action.writes and not self.operation.is_model

    @property
    def has_worked(self) -> bool:
        return self.step.action.effect is Effect.SUCCEEDED

    @cached_property
    def document(self) -> Any:
        return self.exchange and self.exchange.document

    @property
    def result(self) -> Any:
        return result_in(self.operation.name, self.document, self.step.action.index)

    @property
    def arguments(self) -> Any:
        if self.exchange and " " in self.exchange.operation:
            return self.exchange.arguments[self.step.action.index]
        return self.exchange and self.exchange.arguments


def read_sites(course: Course, recording: Tape) -> list[Site]:
    """Of the good run, in order. Each exchange went on the cassette as its line was written."""
    waiting: defaultdict[tuple[str, ...], deque[Recorded]] = defaultdict(deque)
    for (host, port), exchanges in recording.services.items():
        for each in exchanges:
            for name in each.operation.split(" ") if each.status else ():
                waiting[address_of(host, port), each.method, name or each.path].append(each)
    sites = []
    seen: Counter[Operation] = Counter()
    for step in course.steps:
        action, operation = step.action, step.operation
        seen[operation] += 1
        queue = waiting[operation.address, action.event.method, action.operation or action.event.path]
        was_answered = action.status and action.effect is not Effect.NOT_SENT
        exchange = queue.popleft() if queue and was_answered else None
        sites.append(
            Site(step, sum(count for each, count in seen.items() if operation.covers(each)), exchange)
        )
    return sites


def is_worth_a_fault(site: Site, sites: list[Site]) -> bool:
    """A model's last call comes too late to leave work undone, unless it is the only one."""
    event = site.step.action.event
    if not isinstance(event, ModelCall):
        return site.has_worked
    later = (each for each in sites if each.step.seq > site.step.seq and not each.operation.is_model)
    return site.has_worked and (bool(event.tool_calls) or any(later))


class Names:
    """For operations. They leave out the address, so that they last from one exploration to the next."""

    def __init__(self) -> None:
        self._slugs: dict[Operation, str] = {}

    def slug(self, operation: Operation) -> str:
        if operation not in self._slugs:
            words = operation.name or f"{operation.method.lower()} {operation.path}"
            words = "model" if operation.is_model else re.sub(r"[^A-Za-z0-9_]+", "-", words).strip("-")
            if len(words) > _MAX_NAME:
                words = f"{words[: _MAX_NAME - 5]}-{sha256(words.encode()).hexdigest()[:4]}"
            taken = {each.lower() for each in self._slugs.values()}
            choices = (f"{words}-{number}" if number > 1 else words for number in range(1, len(taken) + 2))
            self._slugs[operation] = next(each for each in choices if each.lower() not in taken)
        return self._slugs[operation]
