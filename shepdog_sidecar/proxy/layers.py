"""mitmproxy's HTTP/1 and HTTP/2 layers, mended where they would break a response or grow without end.

None of this is public API, which is why mitmproxy is pinned. `channel` is the only user.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import h2.events
import h11
from h2.errors import ErrorCodes
from h11._readers import ChunkedReader
from mitmproxy import http
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import _events, _http1, _http2
from mitmproxy.proxy.layers.http._base import HttpEvent, ReceiveHttp
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection

# What one HTTP/2 stream may have in flight. mitmproxy's 2 GiB lets a slow reader fill our memory.
_STREAM_WINDOW = 2 * 1024 * 1024
_LAST_CHUNK = b"0\r\n\r\n"

# A debugging aid that checks the type of each field of each message, and takes a sixth of a request's time.
setattr(http.MessageData, "__post_init__", lambda _: None)  # noqa: B010


class _TrailerReader(ChunkedReader):
    """Takes the trailers out of mitmproxy's way, since it raises on them."""

    trailers: http.Headers | None = None

    def __call__(self, buf: Any) -> Any:
        event = super().__call__(buf)
        if isinstance(event, h11.EndOfMessage) and event.headers:
            self.trailers = http.Headers(event.headers.raw_items())
            return h11.EndOfMessage()
        return event


class _Http1(_http1.Http1Connection):
    _trailers: http.Headers | None = None

    def read_body(self, event: events.Event) -> Any:
        if type(self.body_reader) is ChunkedReader:
            self.body_reader = _TrailerReader()
        reader = self.body_reader
        for command in super().read_body(event):
            if (
                isinstance(reader, _TrailerReader)
                and reader.trailers
                and isinstance(command, ReceiveHttp)
                and isinstance(command.event, self.ReceiveEndOfMessage)
            ):
                yield ReceiveHttp(_events.ResponseTrailers(command.event.stream_id, reader.trailers))
                reader.trailers = None
            yield command

    def _with_trailers(self, event: Any, sending: Iterator[commands.Command]) -> Any:
        if isinstance(event, _events.RequestTrailers | _events.ResponseTrailers):
            self._trailers = event.trailers
            return iter(())
        if not self._trailers:
            return sending
        last_chunk, self._trailers = b"0\r\n%s\r\n" % bytes(self._trailers), None
        return (
            commands.SendData(self.conn, last_chunk) if getattr(each, "data", None) == _LAST_CHUNK else each
            for each in sending
        )

    def make_pipe(self) -> Any:
        # After a 101 the channel takes the unread bytes, and they are relayed untouched.
        self.state = self.done
        return iter(())


class Http1Server(_Http1, _http1.Http1Server):
    def send(self, event: Any) -> Any:
        if isinstance(event, _events.ResponseEndOfMessage) and self._status in (204, 304):
            # These have no body even when they say `chunked`. mitmproxy would add a last chunk.
            return self.mark_done(response=True)
        return self._with_trailers(event, _http1.Http1Server.send(self, event))

    @property
    def _status(self) -> int | None:
        return self.response.data.status_code if self.response else None

    @property
    def ends_by_closing(self) -> bool:
        """Whether only the end of the connection will say that the response under way is whole."""
        request, response = self.request, self.response
        return bool(request and response and expected_http_body_size(request, response) == -1)

    def read_headers(self, event: events.ConnectionEvent) -> Any:
        # Some clients put a blank line after a body. mitmproxy would stop at it.
        while self.buf._data.startswith((b"\r\n", b"\n")):
            self.buf.maybe_extract_lines()
        return _http1.Http1Server.read_headers(self, event)


class Http1Client(_Http1, _http1.Http1Client):
    def send(self, event: Any) -> Any:
        return self._with_trailers(event, _http1.Http1Client.send(self, event))

    def read_headers(self, event: events.ConnectionEvent) -> Any:
        # mitmproxy would take a 100, 102 or 103 for the final response, and lose the real one.
        unread = self.buf._data
        while unread.startswith(b"HTTP/1.") and unread[8:10] == b" 1" and unread[9:12] != b"101":
            if not self.buf.maybe_extract_lines():
                break
        return _http1.Http1Client.read_headers(self, event)


@dataclass
class StreamRefused(HttpEvent):
    """The server did nothing with this request, so it is safe to send again."""


@dataclass
class _Retired(h2.events.Event):
    last_stream_id: int


class FlowControlled(BufferedH2Connection):
    """An HTTP/2 connection where one stream can be held without stalling the others."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.local_settings.initial_window_size = _STREAM_WINDOW
        self.local_settings.acknowledge()
        self._owed: dict[int, int] = {}
        self.peer_left = False

    def hold(self, stream_id: int, held: bool) -> None:
        if held:
            self._owed.setdefault(stream_id, 0)
        elif owed := self._owed.pop(stream_id, 0):
            self.acknowledge_received_data(owed, stream_id)

    def acknowledge_received_data(self, acknowledged_size: int, stream_id: int) -> None:
        if stream_id in self._owed:
            self._owed[stream_id] += acknowledged_size
        else:
            super().acknowledge_received_data(acknowledged_size, stream_id)

    def local_flow_control_window(self, stream_id: int) -> int:
        # New settings can take a window below zero, and mitmproxy would slice its data by that.
        return max(0, super().local_flow_control_window(stream_id))

    def _receive_goaway_frame(self, frame: Any) -> Any:
        if frame.error_code:
            self.peer_left = True
            return super()._receive_goaway_frame(frame)
        # A peer that retires a connection still finishes the exchanges under way. h2 would cut them.
        return [], [_Retired(frame.last_stream_id)] if self.config.client_side else []


class Http2Server(_http2.Http2Server):
    h2_conn: FlowControlled

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.h2_conn = FlowControlled(self.h2_conf)


class Http2Client(_http2.Http2Client):
    h2_conn: FlowControlled
    retired = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.h2_conn = FlowControlled(self.h2_conf)
        self.h2_conn.local_settings.enable_push = 0
        self.h2_conn.local_settings.acknowledge()

    def _handle_event(self, event: events.Event) -> Any:
        # The channel picks real stream ids. mitmproxy's own map of them is never emptied.
        return self._handle_event2(event)

    def handle_h2_event(self, event: h2.events.Event) -> Any:
        if isinstance(event, _Retired):
            self.retired = True
            refused = [each for each in self.streams if each > event.last_stream_id]
        elif isinstance(event, h2.events.StreamReset) and event.error_code == ErrorCodes.REFUSED_STREAM:
            refused = [event.stream_id]
        else:
            return (yield from super().handle_h2_event(event))
        for stream_id in refused:
            yield ReceiveHttp(StreamRefused(stream_id))
        return False


@dataclass(frozen=True)
class _Options:
    """The options that these layers read. Looking one up in mitmproxy's own store is slow."""

    validate_inbound_headers = True
    normalize_outbound_headers = True
    http2_ping_keepalive = 0


OPTIONS = cast(Any, _Options())
