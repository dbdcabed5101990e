"""Finding the recorded answer to a request of one service."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shepdog_sidecar.actions.recorded import Recorded
from shepdog_sidecar.cassette.matching import Comparison, Ignored, with_holes
from shepdog_sidecar.cassette.player import Fresh
from shepdog_sidecar.cassette.staleness import Topic
from shepdog_sidecar.cassette.tape import Answer, Entry, Question
from shepdog_sidecar.record.chain import canonical

_NO_ANSWER = Answer(200, "", b"", cut=False)
# To give these is the same as to leave them out.
_USUAL = {"page": "1", "offset": "0", "skip": "0"}


@dataclass(frozen=True)
class Found:
    exchange: Recorded
    # Its body, with this run's ids and times in place of the recorded run's.
    text: str
    # A write with other arguments than the recorded one.
    is_changed: bool = False


class Unanswered(Exception):
    """Its argument says why, and holds no text of the request."""


def _entry(path: str, arguments: Any) -> Entry:
    if isinstance(arguments, dict):
        arguments = {
            name: value
            for name, value in arguments.items()
            if value not in (None, "") and _USUAL.get(name) != str(value)
        }
    # Under this key no field is taken for one that a model never reads.
    return Entry(Question("", "", path, [{"arguments": arguments or None}]), _NO_ANSWER)


class ServicePlayer:
    def __init__(self, exchanges: Sequence[Recorded], ignored: Ignored) -> None:
        self._exchanges = exchanges
        self._ignored = ignored
        self._entries = [_entry(each.path, each.arguments) for each in exchanges]
        self._topics = [*map(Topic, exchanges)]
        self._by_kind: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._by_content: defaultdict[str, list[int]] = defaultdict(list)
        for index, each in enumerate(exchanges):
            self._by_kind[each.method, each.operation].append(index)
            self._by_content[self._content(each, self._entries[index])].append(index)
        self._writes = [at for at, each in enumerate(exchanges) if each.writes and (each.status or 500) < 400]
        self._played: Counter[int] = Counter()
        # Writes that left the service otherwise than in the recording.
        self._changed: set[int] = set()
        self._by_key: dict[str, int] = {}
        self._fresh = Fresh()

    def knows(self, method: str, path: str) -> bool:
        return any(self._exchanges[at].path == path for at in self._by_kind.get((method, ""), ()))

    def play(self, asked: Recorded, key: str, *, is_loose: bool, is_idempotent: bool) -> Found:
        """`key` is its idempotency key. `is_loose`: any answer to this operation will do."""
        key = key and canonical([asked.request, asked.operation, key])
        if key in self._by_key:
            return self._found(self._by_key[key])
        entry = _entry(asked.path, asked.arguments)
        kind = self._by_kind.get((asked.method, asked.operation), [])
        same = self._by_content.get(self._content(asked, entry))
        fits: dict[int, dict[str, str]] = {at: {} for at in same} if same else self._alike(kind, entry)
        is_changed = not fits
        if is_changed and (asked.writes or is_loose):
            fits = self._alike(kind, entry, by_path=True)
        if not fits:
            raise Unanswered("The recording holds no answer to this request.")
        if not (asked.writes or is_loose):
            fits = {at: fresh for at, fresh in fits.items() if self._is_current(at)}
            if not fits:
                raise Unanswered(
                    "A write has gone otherwise than in the recording, and could change this answer."
                )
        index = next((at for at in fits if not self._played[at]), max(fits))
        if not self._exchanges[index].kept:
            raise Unanswered("The answer to this request could not be recorded.")
        if asked.writes and (is_changed or (self._played[index] and not is_idempotent)):
            self._changed.add(index)
        self._played[index] += 1
        self._fresh.update(fits[index])
        if key:
            self._by_key[key] = index
        return self._found(index, is_changed and not is_loose)

    def _found(self, index: int, is_changed: bool = False) -> Found:
        return Found(self._exchanges[index], self._fresh.carry(self._exchanges[index].body_text), is_changed)

    @staticmethod
    def _content(exchange: Recorded, entry: Entry) -> str:
        return canonical([exchange.request, exchange.operation, entry.asked.body])

    def _alike(self, kind: list[int], now: Entry, by_path: bool = False) -> dict[int, dict[str, str]]:
        """The entries that differ only in masks, ids and times, each with what stands in their place."""
        fits = {}
        for index in kind:
            was = _entry(self._exchanges[index].path, None) if by_path else self._entries[index]
            asked = _entry(now.asked.path, None) if by_path else now
            comparison = Comparison(was, self._ignored, lambda _: True, self._fresh.carry)
            if not comparison.difference(with_holes(was), asked.asked) and not any(
                self._is_anothers(old, new, index) for old, new in comparison.fresh.items()
            ):
                fits[index] = comparison.fresh
        return fits

    def _is_anothers(self, old: str, new: str, index: int) -> bool:
        """An id that the service itself gave out is the same in a replay, so another names another thing."""
        if self._fresh.values.get(old) == new:
            return False
        return any(old in each.body_text for each in self._exchanges[:index])

    def _is_current(self, read: int) -> bool:
        differing = (
            at for at in self._writes if at in self._changed or (at < read) != bool(self._played[at])
        )
        return not any(self._topics[at].changes(self._topics[read]) for at in differing)
