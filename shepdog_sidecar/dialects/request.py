"""A POST's body. Its start is kept, to see whether it is a model that is asked; the rest on demand."""

import codecs
import re

from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.limits import DECODED_CAP, GLANCE_BYTES, MAX_BYTES, OverCap, Unreadable
from shepdog_sidecar.dialects.values import load

_MODEL_KEYS = re.compile(rb'"(?:model|role|contents|max_tokens|anthropic_version)"\s*:')
_OTHER_MODEL_KEYS = re.compile(rb'"(?:messages|input|inputText|prompt|content|instances|requests|texts)"\s*:')


class RequestBody:
    def __init__(self, content_encoding: str, *, keeps: bool = False, on_model_path: bool = False) -> None:
        """`keeps`: hold all of a body that may be a model's, for `take`."""
        self._decoder = Decoder(content_encoding)
        self._start = b""
        self._reading = True
        self._kept = bytearray() if keeps else None
        self._on_model_path = on_model_path

    @property
    def asks_model(self) -> bool:
        is_json = self._start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
        return is_json and _MODEL_KEYS.search(self._start) is not None

    @property
    def asks_otherwise(self) -> bool:
        """Whether it was seen whole, and is nothing that a model's API would take."""
        is_whole = self._reading and len(self._start) < GLANCE_BYTES and self._start.strip(b"{} \r\n")
        return bool(is_whole and not self.asks_model and not _OTHER_MODEL_KEYS.search(self._start))

    def feed(self, chunk: bytes) -> None:
        try:
            for piece in self._decoder.pieces(chunk) if self._reading else ():
                self._add(piece)
                if not self._reading:
                    return
        except (Unreadable, OverCap):
            self._reading, self._kept = False, None

    def take(self) -> object:
        """The JSON value that was kept, or None."""
        kept, self._kept = self._kept, None
        try:
            return load(kept.removeprefix(codecs.BOM_UTF8)) if kept else None
        except OverCap:
            return None

    def _add(self, piece: bytes) -> None:
        if len(self._start) < GLANCE_BYTES:
            self._start = (self._start + piece)[:GLANCE_BYTES]
            if len(self._start) == GLANCE_BYTES and not (self._on_model_path or self.asks_model):
                self._kept = None
        if self._kept is not None:
            if len(self._kept) + len(piece) > MAX_BYTES:
                raise OverCap(DECODED_CAP)
            self._kept += piece
        self._reading = self._kept is not None or len(self._start) < GLANCE_BYTES
