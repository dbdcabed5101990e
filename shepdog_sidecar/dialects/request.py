"""A POST's body. Its start is kept, to see whether it is a model that is asked."""

import re

from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.limits import GLANCE_BYTES, OverCap, Unreadable

_MODEL_KEYS = re.compile(rb'"(?:model|role|contents|max_tokens|anthropic_version)"\s*:')
_OTHER_MODEL_KEYS = re.compile(rb'"(?:messages|input|inputText|prompt|content|instances|requests|texts)"\s*:')


class RequestBody:
    def __init__(self, content_encoding: str) -> None:
        self._decoder = Decoder(content_encoding)
        self._start = b""
        self._reading = True

    @property
    def asks_model(self) -> bool:
        is_json = self._start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
        return is_json and _MODEL_KEYS.search(self._start) is not None

    @property
    def asks_otherwise(self) -> bool:
        """Whether it was seen whole, and is nothing that a model's API would take."""
        is_whole = self._reading and self._start
        return bool(is_whole and not self.asks_model and not _OTHER_MODEL_KEYS.search(self._start))

    def feed(self, chunk: bytes) -> None:
        try:
            for piece in self._decoder.pieces(chunk) if self._reading else ():
                self._start = (self._start + piece)[:GLANCE_BYTES]
                if len(self._start) == GLANCE_BYTES:
                    self._reading = False
                    return
        except (Unreadable, OverCap):
            self._reading = False
