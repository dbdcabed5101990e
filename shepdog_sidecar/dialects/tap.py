"""One HTTP exchange, watched from beside its path."""

from dataclasses import replace

from shepdog_sidecar.dialects.reading import PLAIN, Reading
from shepdog_sidecar.dialects.registry import route
from shepdog_sidecar.dialects.request import RequestBody
from shepdog_sidecar.dialects.response import ModelResponse, blank
from shepdog_sidecar.dialects.results import read_results

_NEVER_JSON = ("image/", "audio/", "video/", "font/", "multipart/", "text/html", "application/grpc")


class Tap:
    """Give it the bodies as they pass, still encoded. No method raises, whatever the bytes."""

    def __init__(
        self, method: str, path: str, content_type: str, content_encoding: str, *, reads_results: bool = False
    ) -> None:
        self._route = route(method, path)
        self._posted = method == "POST" and not content_type.lower().startswith(_NEVER_JSON)
        self._request: RequestBody | None = None
        if self._posted:
            self._request = RequestBody(
                content_encoding, keeps=reads_results, on_model_path=bool(self._route)
            )
        self._status: int | None = None
        self._reader: ModelResponse | None = None

    @property
    def finished(self) -> bool:
        """Whether a model stream's terminal event has been seen."""
        return self._reader is not None and self._reader.finished

    @property
    def expects_model(self) -> bool:
        """Whether both its path and its body are those of a request to a model."""
        if self._route is None:
            return False
        # No ordinary API has a path that names a model.
        return bool(self._route.model) or not (self._request and self._request.asks_otherwise)

    def request_data(self, chunk: bytes) -> None:
        if self._request:
            self._request.feed(chunk)

    def response_start(self, status: int, content_type: str, content_encoding: str) -> None:
        self._status = status
        if 200 <= status < 300 and (
            self._route or (self._posted and not content_type.lower().startswith(_NEVER_JSON))
        ):
            asked = self._request is not None and self._request.asks_model
            self._reader = ModelResponse(self._route if self.expects_model else None, asked, content_encoding)

    def response_data(self, chunk: bytes) -> None:
        if self._reader:
            self._reader.feed(chunk)

    def close(self, complete: bool) -> Reading:
        """`complete` is false if the transfer was cut."""
        reading = self._read(complete)
        if reading.kind == "model" and self._request and (results := read_results(self._request.take())):
            return replace(reading, results=results)
        return reading

    def _read(self, complete: bool) -> Reading:
        if self._reader:
            return self._reader.close(complete)
        if self._route and self.expects_model and (self._status is None or self._status >= 400):
            return blank(self._route, truncated=self._status is None)
        return PLAIN
