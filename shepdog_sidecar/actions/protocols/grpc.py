"""gRPC and gRPC-Web: the path names the method, and a trailer gives the outcome. Messages are not decoded."""

import re
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from shepdog_sidecar.actions import emptying
from shepdog_sidecar.actions.effect import Said
from shepdog_sidecar.actions.messages import Request, Response
from shepdog_sidecar.actions.protocols.protocol import Call, Protocol, Trouble
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.record.chain import Line

_PREFIX_BYTES = 5
_TAIL_BYTES = 8 * 1024
# CANCELLED and DEADLINE_EXCEEDED say that someone stopped waiting. As with a 504, the work may be done.
_GAVE_UP = (1, 4)
_FAILED_PRECONDITION = 9
_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 409: 10, 429: 8, 500: 13, 501: 12, 502: 14, 503: 14, 504: 4}
_WEB_STATUS = re.compile(rb"(?is)\x80\0\0..(?:[ -~]*+\r\n)*?grpc-status: ?([0-9]{1,2})\b[ -~\r\n]*+\Z")


class Grpc(Protocol):
    cancels_on_close = True

    def __init__(self, request: Request) -> None:
        method = request.head.path.lstrip("/")
        handshake = method.startswith(("grpc.health.", "grpc.reflection."))
        writes = False if handshake else writes_by_name(method.rpartition("/")[2])
        super().__init__(request, [Call(f"grpc:{method}", writes, handshake=handshake)])
        self._is_web = "-web" in request.head.media_type
        self._code: int | None = None
        self._hash = sha256()
        self._size = 0
        self._tail = b""

    def begin(self, status: int, headers: dict[str, str]) -> None:
        super().begin(status, headers)
        self._note(headers.get("grpc-status", ""))

    def feed(self, piece: bytes) -> bool:
        self._hash.update(piece)
        self._size += len(piece)
        if self._is_web:
            self._tail = (self._tail + piece[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        return True

    def end(self, is_whole: bool, trailers: dict[str, str]) -> None:
        in_body = _WEB_STATUS.search(self._tail) if is_whole else None
        self._note(in_body[1].decode() if in_body else trailers.get("grpc-status", ""))
        size = self._size - (len(in_body[0]) if in_body else 0)
        self.calls[0].result = self._hash.hexdigest() if size > _PREFIX_BYTES else ""

    def _note(self, code: str) -> None:
        if code.isascii() and code.isdecimal() and len(code) <= 2:
            (call,) = self.calls
            self._code = int(code)
            may_be_done = self._code in _GAVE_UP and call.writes
            call.said = Said.WORKED if not self._code else Said.MISSING if may_be_done else Said.REFUSED

    def fields(self) -> Line:
        return {} if self._code is None else {"grpc_status": self._code}

    def identity(self, call: Call) -> tuple[Any, list[Any]]:
        return sha256(self.request.body).hexdigest(), super().identity(call)[1]

    def answer(self, trouble: Trouble) -> Response:
        code = _CODES.get(trouble.status, _FAILED_PRECONDITION)
        status = {"grpc-status": str(code), "grpc-message": quote(trouble.message, " ,.:", errors="replace")}
        return Response(200, {"content-type": self.request.head.media_type, **status})

    def emptied(self, real: Response) -> Response | None:
        # A message of no bytes is valid for every type, with all its lists empty and its numbers zero.
        return None if self._is_web else emptying.with_empty_body(real, bytes(_PREFIX_BYTES))
