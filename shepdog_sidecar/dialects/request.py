"""A POST's body. Its start is kept for a look; the rest only if it is an MCP message."""

import codecs
import re

from shepdog_sidecar.dialects import mcp
from shepdog_sidecar.dialects.decoding import Decoder
from shepdog_sidecar.dialects.limits import DECODED_CAP, GLANCE_BYTES, MAX_BYTES, OverCap, Unreadable
from shepdog_sidecar.dialects.values import load, peek

_MODEL_KEYS = re.compile(rb'"(?:model|role|contents|max_tokens|anthropic_version)"\s*:')
_RPC_KEYS = re.compile(rb'"(?:jsonrpc|method|params)"\s*:')
_BLANK = b" \t\r\n" + codecs.BOM_UTF8


class RequestBody:
    def __init__(self, content_encoding: str) -> None:
        self._decoder = Decoder(content_encoding)
        self._body = bytearray()
        self._reading = True
        self._is_rpc = False
        self._gap: str | None = None

    @property
    def asks_model(self) -> bool:
        return _MODEL_KEYS.search(self._body, 0, GLANCE_BYTES) is not None

    def feed(self, chunk: bytes) -> None:
        if not self._reading:
            return
        try:
            for piece in self._decoder.pieces(chunk):
                self._take(piece)
                if not self._reading:
                    break
        except Unreadable:
            self._reading = False
        except OverCap as over:
            self._reading = False
            self._gap = over.gap
        if not self._reading:
            del self._body[GLANCE_BYTES:]

    def close(self) -> mcp.McpExchange | None:
        """The MCP exchange that this request opens, if it opens one."""
        body, self._body = self._body, self._body[:GLANCE_BYTES]
        reading, self._reading = self._reading, False
        if self._gap and self._is_rpc:
            return mcp.opened_by(peek(body), self._gap)
        if not reading or not _RPC_KEYS.search(body, 0, GLANCE_BYTES):
            return None
        try:
            return mcp.opened_by(load(body))
        except OverCap as over:
            return mcp.opened_by(peek(body), over.gap)

    def _take(self, piece: bytes) -> None:
        if not self._body:
            piece = piece.lstrip(_BLANK)
            if piece and piece[0] not in b"{[":
                self._reading = False
                return
        self._body += piece
        if len(self._body) > MAX_BYTES:
            raise OverCap(DECODED_CAP)
        if len(self._body) > GLANCE_BYTES and not self._is_rpc:
            start = self._body[:GLANCE_BYTES]
            self._is_rpc = _RPC_KEYS.search(start) is not None and mcp.may_open(peek(start))
            self._reading = self._is_rpc
