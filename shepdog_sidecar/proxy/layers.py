"""mitmproxy's HTTP/1 and HTTP/2 layers, mended where they would break a response or grow without end.

None of this is public API, which is why mitmproxy is pinned. `channel` is the only user.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import h2.events
import h11
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from h2.stream import H2Stream, StreamState
from h11._readers import ChunkedReader
from mitmproxy import http
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import _events, _http1, _http2
from mitmproxy.proxy.layers.http._base import HttpEvent, ReceiveHttp
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection

from shepdog_sidecar.proxy import untidy

# What one HTTP/2 stream may have in flight. mitmproxy's 2 GiB lets a slow reader fill our memory.
_STREAM_WINDOW = 2 * 1024 * 1024
# The most that a message's head may take.
MAX_HEAD_BYTES = 512 * 1024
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
                isinstance(reader, _TrailerReader | untidy.Chunks)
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

    @property
    def has_said_all(self) -> bool:
        """Whether the connection's last response is out, though its request has not ended."""
        response = self.response
        if not (response and self.response_done) or self.request_done:
            return False
        return self.ends_by_closing or "close" in response.headers.get("connection", "").lower()

    def read_headers(self, event: events.ConnectionEvent) -> Any:
        # Some clients put a blank line after a body. mitmproxy would stop at it.
        while self.buf._data.startswith((b"\r\n", b"\n")):
            self.buf.maybe_extract_lines()
        return _http1.Http1Server.read_headers(self, event)


@dataclass
class Interim(HttpEvent):
    """A 100, 102 or 103: the real response is still to come."""

    response: http.Response


class Http1Client(_Http1, _http1.Http1Client):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.retired = False
        self._lines = untidy.Lines()

    def send(self, event: Any) -> Any:
        return self._with_trailers(event, _http1.Http1Client.send(self, event))

    def read_headers(self, event: events.ConnectionEvent) -> Any:
        if not isinstance(event, events.DataReceived):
            return (yield from _http1.Http1Client.read_headers(self, event))
        while True:
            # Some servers put a blank line after a body.
            if self.buf._data.startswith((b"\r", b"\n")):
                self.buf._extract(len(self.buf) - len(self.buf._data.lstrip(b"\r\n")))
            if not self.buf:
                return None
            try:
                # What is no response is known by its start, and its end may never come.
                if not (self.request and b"HTTP".startswith(self.buf._data[:16].lstrip()[:4].upper())):
                    raise ValueError
                if not (lines := self._lines.take(self.buf)):
                    return None
                head = untidy.read_head(lines, self.request.data.method)
            except ValueError:
                yield commands.CloseConnection(self.conn)
                return None
            assert self.stream_id
            if (status := head.response.data.status_code) >= 200 or status == 101:
                break
            yield ReceiveHttp(Interim(self.stream_id, head.response))
        self.response, self.retired = head.response, head.is_ambiguous
        yield ReceiveHttp(_events.ResponseHeaders(self.stream_id, head.response, head.length == 0))
        is_chunked = head.length is untidy.CHUNKED
        self.body_reader = cast(Any, untidy.Chunks()) if is_chunked else _http1.make_body_reader(head.length)
        self.state = self.read_body
        return (yield from self.state(event))


@dataclass
class StreamRefused(HttpEvent):
    """The server did nothing with this request, so it is safe to send again."""


@dataclass
class _Retired(h2.events.Event):
    last_stream_id: int


class _Stream(H2Stream):
    """h2 ends the whole connection over a body that is short of its length, and two such are common."""

    def _initialize_content_length(self, headers: Any) -> None:
        if (b":status", b"304") not in headers:
            super()._initialize_content_length(headers)

    def _track_content_length(self, length: int, end_stream: bool) -> None:
        # curl ends an upload early once it is refused. The exchange keeps such a one from looking whole.
        super()._track_content_length(length, end_stream and self.config.client_side)


class FlowControlled(BufferedH2Connection):
    """An HTTP/2 connection where one stream can be held without stalling the others."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.local_settings.initial_window_size = _STREAM_WINDOW
        self.local_settings[SettingCodes.MAX_HEADER_LIST_SIZE] = MAX_HEAD_BYTES
        self.decoder.max_header_list_size = MAX_HEAD_BYTES
        self.local_settings.acknowledge()
        self._owed: dict[int, int] = {}
        self.peer_left = False

    def _begin_new_stream(self, stream_id: int, allowed_ids: Any) -> H2Stream:
        stream = super()._begin_new_stream(stream_id, allowed_ids)
        stream.__class__ = _Stream
        return stream

    def received(self, stream_id: int) -> int:
        stream = self.streams.get(stream_id)
        return stream._actual_content_length if stream else 0

    def lacks_body(self, stream_id: int) -> bool:
        """Whether the peer has not ended this stream, or has ended it short."""
        if not (stream := self.streams.get(stream_id)):
            return False
        is_open = stream.state_machine.state in (StreamState.OPEN, StreamState.HALF_CLOSED_LOCAL)
        return is_open or (stream._expected_content_length or 0) > stream._actual_content_length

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

    def _handle_event(self, event: events.Event) -> Any:
        if isinstance(event, _events.ResponseHeaders):
            return self._send_head(event.stream_id, event.response, event.end_stream)
        if isinstance(event, _events.ResponseTrailers):
            event.trailers = http.Headers(untidy.for_http2(event.trailers.fields, has_length=False))
            if not event.trailers:
                return iter(())
        return super()._handle_event(event)

    def _send_head(self, stream: int, response: http.Response, is_all: bool) -> Any:
        if self.is_open_for_us(stream):
            status = response.data.status_code
            has_length = status >= 200 and status != 204
            fields = untidy.for_http2(response.data.headers.fields, has_length=has_length)
            self.h2_conn.send_headers(stream, [(b":status", b"%d" % status), *fields], end_stream=is_all)
            yield commands.SendData(self.conn, self.h2_conn.data_to_send())


class Http2Client(_http2.Http2Client):
    h2_conn: FlowControlled
    retired = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # h2 would end the whole connection over a stray space. Fields are tidied on their way to the agent.
        self.h2_conf.validate_inbound_headers = False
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
        elif isinstance(event, h2.events.InformationalResponseReceived):
            with contextlib.suppress(ValueError):
                status, headers = _http2.parse_h2_response_headers(event.headers)
                response = http.Response(b"HTTP/2.0", status, b"", headers, None, None, 0, None)
                if 100 <= status < 200 and status != 101:
                    yield ReceiveHttp(Interim(event.stream_id, response))
            return False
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
