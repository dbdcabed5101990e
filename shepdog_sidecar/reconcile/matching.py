"""Pairing the trace's calls with the wire's, surest pairs first, in linear time."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from shepdog_sidecar.reconcile.trace import TraceCall
from shepdog_sidecar.reconcile.wire import WireCall
from shepdog_sidecar.record.chain import args_sha256

_NULL, _EMPTY = args_sha256("null"), args_sha256({})


@dataclass(frozen=True)
class Pair:
    wire: WireCall
    trace: TraceCall


@dataclass(frozen=True)
class Matching:
    matched: list[Pair]
    unchecked: list[Pair]
    differing: list[Pair]
    hidden: list[WireCall]
    invented: list[TraceCall]


def match(wire: list[WireCall], trace: list[TraceCall]) -> Matching:
    left = _Unpaired(wire, trace)
    # Required calls go first in each step, or an optional twin could take the entry that accounts for one.
    matched = left.pair(_has_arguments, required=True, by_hash=True)
    matched += left.pair(_has_arguments, required=False, by_hash=True)
    differing = left.pair(_has_arguments, required=True)
    unchecked = left.pair(_lacks_arguments, required=True)
    unchecked += left.pair(_lacks_arguments, required=False)
    differing += left.pair(_has_arguments, required=False)
    hidden = [call for call in left.wire.values() if call.required]
    return Matching(matched, unchecked, differing, hidden, list(left.trace.values()))


class _Unpaired:
    def __init__(self, wire: list[WireCall], trace: list[TraceCall]) -> None:
        self.wire = dict(enumerate(wire))
        self.trace = dict(enumerate(trace))

    def pair(
        self, takes_part: Callable[[TraceCall], bool], *, required: bool, by_hash: bool = False
    ) -> list[Pair]:
        """Pair calls of one name in their order: under the model's name first, then under the MCP one."""
        pairs = []
        for mcp_name in (False, True):
            waiting: dict[tuple[str | None, str | None], deque[int]] = defaultdict(deque)
            for place, call in self.wire.items():
                if call.required == required:
                    name = call.mcp_name if mcp_name else call.name
                    waiting[name, _hash(call) if by_hash else None].append(place)
            for place, entry in list(self.trace.items()):
                if takes_part(entry) and (
                    queue := waiting.get((entry.name, _hash(entry) if by_hash else None))
                ):
                    pairs.append(Pair(self.wire.pop(queue.popleft()), self.trace.pop(place)))
        return pairs


def _has_arguments(call: TraceCall) -> bool:
    return call.args_sha256 is not None


def _lacks_arguments(call: TraceCall) -> bool:
    return call.args_sha256 is None


def _hash(call: WireCall | TraceCall) -> str | None:
    """Models and frameworks spell "no arguments" both ways."""
    return _EMPTY if call.args_sha256 == _NULL else call.args_sha256
