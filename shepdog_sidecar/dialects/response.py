"""A response that may be a model's: deciding whether it is, and reading it if so."""

from collections.abc import Iterable

from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.framing import DONE, Events, JsonValues
from shepdog_sidecar.dialects.limits import (
    GLANCE_BYTES,
    PROBE_BYTES,
    PROBE_EVENTS,
    OverCap,
    Unreadable,
)
from shepdog_sidecar.dialects.reading import PLAIN, Reading
from shepdog_sidecar.dialects.registry import Route, recognise
from shepdog_sidecar.dialects.values import BROKEN, Json, obj, peek


class ModelResponse:
    """`asked` says that the request looked like one to a model."""

    def __init__(self, route: Route | None, asked: bool, content_encoding: str) -> None:
        self._route = route
        self._expected = route is not None and asked
        self._decoder = Decoder(content_encoding)
        self._events = Events()
        self._dialect: Dialect | None = None
        # The bytes left before the shape must have shown itself; None once that is settled.
        self._patience: int | None = PROBE_BYTES if route or asked else GLANCE_BYTES
        self._reading = True
        # What came before any event had a model's shape.
        self._strangers = 0
        self._well_formed = False
        self._bad_json = False
        self._error = False
        self._unparsed = False
        self._skimmed = False
        self._gap: str | None = None

    @property
    def finished(self) -> bool:
        return self._dialect is not None and self._dialect.finished

    def feed(self, chunk: bytes) -> None:
        if not self._reading:
            return
        try:
            for piece in self._decoder.pieces(chunk):
                self._take(piece)
                if not self._reading:
                    return
        except (Unreadable, OverCap) as stop:
            self._stop(stop)

    def close(self, complete: bool) -> Reading:
        if self._reading:
            try:
                self._read(self._events.close())
                self._salvage(complete)
            except (Unreadable, OverCap) as stop:
                self._stop(stop)
        dialect = self._dialect
        if dialect is None:
            return self._shapeless(complete)
        framer = self._events.framer
        document = isinstance(framer, JsonValues) and framer.whole and not dialect.streams_lines
        whole = dialect.finished or document or (complete and (dialect.stopped or self._skimmed))
        # An error in a stream cuts it short, even if `[DONE]` follows.
        cut = not whole or (self._error and not document)
        return dialect.reading(truncated=cut, unparsed=self._unparsed, gap=self._gap)

    def _take(self, piece: bytes) -> None:
        # The piece is cut at the very byte where patience ends, so that no split of the body changes it.
        if self._patience is not None:
            if len(piece) > self._patience:
                self._read(self._events.feed(piece[: self._patience]))
                piece = piece[self._patience :]
                self._patience = None
                self._settle()
            else:
                self._patience -= len(piece)
        if self._reading:
            self._read(self._events.feed(piece))

    def _settle(self) -> None:
        framer = self._events.framer
        if self._reading and self._dialect is None:
            start = peek(framer.unfinished()) if framer else None
            dialect = self._adopt(start)
            if dialect and not dialect.has_calls:
                dialect.feed(obj(start))
                self._skimmed = True
            self._reading = not self._skimmed and (dialect is not None or self._expected)

    def _read(self, events: Iterable[object]) -> None:
        for event in events:
            dialect = self._dialect or self._adopt(event)
            if event is BROKEN:
                self._unparsed = True
            self._error = self._error or _is_error(obj(event))
            if dialect is None:
                self._strangers += 1
                self._well_formed |= event is not BROKEN
                self._bad_json |= event is BROKEN and isinstance(self._events.framer, JsonValues)
                self._reading = self._strangers < PROBE_EVENTS
            else:
                if isinstance(event, dict):
                    dialect.feed(event)
                elif event is DONE:
                    dialect.finished = True
                self._reading = not dialect.finished
            if not self._reading:
                return

    def _adopt(self, event: object) -> Dialect | None:
        if isinstance(event, dict) and (found := recognise(event, self._route)):
            self._dialect = found()
            self._dialect.note_model(self._route and self._route.model)
        return self._dialect

    def _salvage(self, complete: bool) -> None:
        """Keep what the start of an unfinished document shows."""
        framer = self._events.framer
        if not (isinstance(framer, JsonValues) and framer.in_document):
            return
        if complete:
            self._unparsed = self._bad_json = True
        start = peek(framer.unfinished())
        if dialect := self._dialect or self._adopt(start):
            dialect.feed(obj(start))
            dialect.finished = dialect.stopped = False

    def _stop(self, reason: Unreadable | OverCap) -> None:
        self._reading = False
        if isinstance(reason, OverCap):
            self._gap = reason.gap
        else:
            self._unparsed = True
        if framer := self._events.framer:
            if self._dialect is None:
                self._adopt(peek(framer.unfinished()))
            framer.held = bytearray()

    def _shapeless(self, complete: bool) -> Reading:
        """No event had a model's shape, so only a model's path can make this a model's response."""
        if self._route is None:
            return PLAIN
        if self._error:
            return blank(self._route, truncated=not isinstance(self._events.framer, JsonValues))
        failed = self._unparsed or self._gap is not None
        framer = self._events.framer
        begun = framer is not None
        # A stream can open with pings, and be cut before anything tells.
        waiting = not begun or (self._expected and self._reading and not isinstance(framer, JsonValues))
        if waiting and not (complete or failed):
            return blank(self._route, truncated=True)
        # Well-formed JSON of another shape is an ordinary API, whatever was asked of it.
        if not self._well_formed and (self._bad_json or (self._expected and (failed or begun))):
            unparsed = self._unparsed or (complete and self._gap is None)
            return blank(self._route, truncated=not complete, unparsed=unparsed, gap=self._gap)
        return PLAIN


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or (event.get("type") == "error" and "code" in event)


def blank(
    route: Route, *, truncated: bool = False, unparsed: bool = False, gap: str | None = None
) -> Reading:
    """The reading of an exchange that only its path marks as a model's."""
    dialect = route.dialect()
    dialect.note_model(route.model)
    return dialect.reading(truncated=truncated, unparsed=unparsed, gap=gap)
