"""One direction of a WebSocket, from raw frames to whole messages."""

from collections.abc import Iterator

from wsproto.extensions import Extension, PerMessageDeflate
from wsproto.frame_protocol import CloseReason, FrameDecoder, FrameProtocol, Opcode, ParseFailed, RsvBits

from shepdog_sidecar.dialects.limits import DECODED_CAP, MAX_BYTES, MAX_EXPANSION, OverCap, Unreadable

# wsproto inflates all that it is given at once, and deflate can grow a thousandfold.
_SLICE = 4096


class _Inflate(PerMessageDeflate):
    """wsproto forgets that a message is compressed when a ping comes between two of its fragments."""

    _control = False

    def frame_inbound_header(
        self, proto: FrameDecoder | FrameProtocol, opcode: Opcode, rsv: RsvBits, payload_length: int
    ) -> CloseReason | RsvBits:
        self._control = opcode.iscontrol()
        if self._control:
            return RsvBits(False, False, False)
        return super().frame_inbound_header(proto, opcode, rsv, payload_length)

    def frame_inbound_payload_data(
        self, proto: FrameDecoder | FrameProtocol, data: bytes
    ) -> bytes | CloseReason:
        return data if self._control else super().frame_inbound_payload_data(proto, data)

    def frame_inbound_complete(
        self, proto: FrameDecoder | FrameProtocol, fin: bool
    ) -> bytes | CloseReason | None:
        return None if self._control else super().frame_inbound_complete(proto, fin)


class Messages:
    def __init__(self, extensions: str, *, from_server: bool) -> None:
        agreed: list[Extension] = []
        if PerMessageDeflate.name in extensions:
            # The agreed window sizes are left out: the largest window reads them all.
            agreed.append(
                _Inflate(
                    client_no_context_takeover="client_no_context_takeover" in extensions,
                    server_no_context_takeover="server_no_context_takeover" in extensions,
                )
            )
        self._frames = FrameDecoder(client=from_server, extensions=agreed)
        self._message = bytearray()
        self._allowance = MAX_BYTES

    def feed(self, raw: bytes) -> Iterator[bytearray]:
        """The messages that `raw` completes. Raises Unreadable or OverCap."""
        try:
            for start in range(0, len(raw), _SLICE):
                data = raw[start : start + _SLICE]
                self._allowance += MAX_EXPANSION * len(data)
                self._frames.receive_bytes(data)
                yield from self._completed()
        except ParseFailed:
            raise Unreadable from None

    def _completed(self) -> Iterator[bytearray]:
        while frame := self._frames.process_buffer():
            if frame.opcode.iscontrol() or not isinstance(frame.payload, bytes):
                continue
            self._message += frame.payload
            self._allowance -= len(frame.payload)
            if len(self._message) > MAX_BYTES or self._allowance < 0:
                raise OverCap(DECODED_CAP)
            if frame.frame_finished and frame.message_finished:
                message, self._message = self._message, bytearray()
                yield message
