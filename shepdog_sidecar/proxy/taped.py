"""The sources for a model request under `--cassette`: one keeps the real response, one plays it back."""

import logging
from collections.abc import Callable

from mitmproxy import http

from shepdog_sidecar.cassette.player import Mismatch, Player
from shepdog_sidecar.cassette.recording import Recording
from shepdog_sidecar.cassette.tape import MAX_BODY_BYTES, Answer, Question, question
from shepdog_sidecar.dialects import decode
from shepdog_sidecar.proxy.exchange import Exchange, Sink, Source
from shepdog_sidecar.proxy.messages import header_map, make_response
from shepdog_sidecar.text import printable

log = logging.getLogger(__name__)


class _Copy:
    """A body, kept until it outgrows a cassette."""

    def __init__(self) -> None:
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        if len(self._data) <= MAX_BODY_BYTES:
            self._data += data

    def decoded(self, headers: dict[str, str]) -> bytes | None:
        return decode(bytes(self._data), headers.get("content-encoding", ""), MAX_BODY_BYTES)

    def as_question(self, exchange: Exchange) -> Question | None:
        call, body = exchange.call, self.decoded(exchange.call.headers)
        masker = exchange.gateway.recorder.masker
        return None if body is None else question(call.method, call.target.host, call.full_path, body, masker)


class Taped:
    def __init__(
        self, exchange: Exchange, sink: Sink, recording: Recording, forward: Callable[[Sink], Source]
    ) -> None:
        self._exchange = exchange
        self._sink = sink
        self._recording = recording
        self._request, self._response = _Copy(), _Copy()
        self._head: http.Response | None = None
        self._whole = False
        self._real = forward(self)

    def send(self, data: bytes) -> None:
        self._request.add(data)
        self._real.send(data)

    def end(self, trailers: http.Headers | None) -> None:
        self._real.end(trailers)

    def throttle(self, held: bool) -> None:
        self._real.throttle(held)

    def close(self) -> None:
        self._real.close()
        if self._head and (problem := self._keep(self._head)):
            detail = f"A model response could not be put on the cassette: {problem}."
            self._exchange.gateway.recorder.note("gap", {"reason": "cassette_failed", "detail": detail})

    def _keep(self, head: http.Response) -> str | None:
        headers = header_map(head.headers)
        asked, body = self._request.as_question(self._exchange), self._response.decoded(headers)
        if asked is None or body is None:
            return f"a body is over {MAX_BODY_BYTES >> 20} MiB or cannot be decoded"
        try:
            self._recording.add(
                asked, Answer(head.status_code, headers.get("content-type", ""), body, not self._whole)
            )
        except OSError as error:
            return error.strerror
        return None

    def respond(self, response: http.Response, empty: bool) -> None:
        self._head = response
        self._sink.respond(response, empty)

    def deliver(self, data: bytes) -> None:
        self._response.add(data)
        self._sink.deliver(data)

    def complete(self, trailers: http.Headers | None) -> None:
        self._whole = True
        self._sink.complete(trailers)

    def fail(self, error: str) -> None:
        self._sink.fail(error)


class Replayed:
    def __init__(self, exchange: Exchange, sink: Sink, player: Player) -> None:
        self._exchange = exchange
        self._sink = sink
        self._player = player
        self._request = _Copy()
        exchange.fields["source"] = "cassette"

    def send(self, data: bytes) -> None:
        self._request.add(data)

    def end(self, trailers: http.Headers | None) -> None:
        asked = self._request.as_question(self._exchange)
        answer = self._player.play(asked) if asked else Mismatch("A model request is too large to match.", "")
        if isinstance(answer, Mismatch):
            self._refuse(answer)
            return
        self._sink.respond(make_response(answer.status, {"content-type": answer.content_type}, None), False)
        self._sink.deliver(answer.body)
        if answer.cut:
            self._sink.fail("upstream_closed")
        else:
            self._sink.complete(None)

    def _refuse(self, mismatch: Mismatch) -> None:
        log.error("%s", printable(f"{mismatch.where} {mismatch.how}"))
        self._exchange.gateway.recorder.note("gap", {"reason": "cassette_mismatch", "detail": mismatch.where})
        # SDKs do not retry a 400.
        self._exchange.answer_error(400, "cassette_mismatch", f"{mismatch.where} {mismatch.how}")

    def throttle(self, held: bool) -> None:
        """The whole answer is handed over at once."""

    def close(self) -> None:
        """Nothing is open."""
