"""Token counts. Providers disagree on which of their figures hold which, so each dialect says."""

from dataclasses import dataclass

from shepdog_sidecar.dialects.values import Json, count, obj


@dataclass(frozen=True)
class UsageKeys:
    """Where a dialect's figures stand. A key may be dotted; of several in a tuple, the first given counts."""

    input: str
    output: str
    total: str = ""
    cache_read: tuple[str, ...] = ()
    cache_written: tuple[str, ...] = ()
    thinking: tuple[str, ...] = ()
    # Whether `input` leaves the cached tokens out, and `output` the thinking.
    cache_apart: bool = False
    thinking_apart: bool = False


class Usage:
    """The last value given for each figure. Streams repeat and revise them, so none is summed."""

    def __init__(self, keys: UsageKeys) -> None:
        self._keys = keys
        self.input: int | None = None
        self.output: int | None = None
        self.thinking = 0
        # What the provider itself gives as the whole.
        self.stated_total = 0
        self._cache_read = 0
        self._cache_written = 0

    def note(self, usage: object) -> None:
        figures, keys = obj(usage), self._keys
        if not figures:
            return
        if (tokens := _figure(figures, keys.input)) is not None:
            self.input = tokens
        if (tokens := _figure(figures, keys.output)) is not None:
            self.output = tokens
        self.stated_total = _figure(figures, keys.total) or self.stated_total
        self.thinking = _figure(figures, *keys.thinking) or self.thinking
        self._cache_read = _figure(figures, *keys.cache_read) or self._cache_read
        self._cache_written = _figure(figures, *keys.cache_written) or self._cache_written

    @property
    def cached(self) -> int:
        return self._cache_read + self._cache_written

    @property
    def prompt(self) -> int:
        return _whole(self.input or 0, self.cached, self._keys.cache_apart)

    @property
    def total(self) -> int:
        """Every token once. The provider's total may hold kinds that it does not list."""
        answer = _whole(self.output or 0, self.thinking, self._keys.thinking_apart)
        return max(self.prompt + answer, self.stated_total)


def _whole(figure: int, part: int, apart: bool) -> int:
    # Look-alikes differ from the API that they copy, but a figure cannot hold a part larger than itself.
    return figure + part if apart or part > figure else figure


def _figure(figures: Json, *keys: str) -> int | None:
    for key in keys:
        outer, _, name = key.rpartition(".")
        if (tokens := count((obj(figures.get(outer)) if outer else figures).get(name))) is not None:
            return tokens
    return None
