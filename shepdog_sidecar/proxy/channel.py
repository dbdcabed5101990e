"""HTTP over a link: mitmproxy's layer for the protocol, driven with no task and no hook in between."""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from mitmproxy import connection, http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import _events
from mitmproxy.proxy.layers.http._base import ReceiveHttp

from shepdog_sidecar.proxy import layers
from shepdog_sidecar.proxy.link import Link

# The most that HTTP/1 may leave unparsed: a message's headers, or requests sent ahead of their turn.
MAX_UNPARSED_BYTES = 1024 * 1024
MAX_STREAMS = 100


class Receiver(Protocol):
    """Takes the incoming half of one stream."""

    def on_data(self, data: bytes) -> None: ...

    def on_end(self, trailers: http.Headers | None) -> None: ...

    def on_broken(self) -> None: ...

    def on_drain(self) -> None:
        """The outgoing half may have room again."""


class ResponseReceiver(Receiver, Protocol):
    def on_response(self, response: http.Response, empty: bool) -> None: ...


class Channel:
    _Data: Any
    _Trailers: Any
    _End: Any
    _Reset: Any

    def __init__(self, link: Link, layer_class: Any) -> None:
        self.link = link
        self.open = True
        client = connection.Client(peername=("", 0), sockname=("", 0))
        self._layer = layer_class(Context(client, layers.OPTIONS))
        self._layer.conn.state = connection.ConnectionState.OPEN
        self._h2: layers.FlowControlled | None = getattr(self._layer, "h2_conn", None)
        self._streams: dict[int, Any] = {}
        self._trailers: dict[int, http.Headers] = {}
        self._todo: deque[commands.Command] = deque()
        self._busy = False

    @property
    def is_h2(self) -> bool:
        return self._h2 is not None

    def start(self) -> None:
        self._feed(events.Start())
        self.link.listen(self)

    def send_data(self, stream: int, data: bytes) -> None:
        # An empty chunk would end a chunked body.
        if data:
            self._feed(self._Data(stream, data))

    def send_end(self, stream: int, trailers: http.Headers | None) -> None:
        if trailers:
            self._feed(self._Trailers(stream, trailers))
        self._feed(self._End(stream))

    def reset(self, stream: int) -> None:
        """Break a stream off. For HTTP/1 that closes the connection."""
        self.forget(stream)
        if self._h2:
            self._feed(self._Reset(stream, "", _events.ErrorCode.CANCEL))
            self._layer.streams.pop(stream, None)
        else:
            self.close()

    def forget(self, stream: int) -> None:
        self.hold(stream, False)
        self._streams.pop(stream, None)
        self._trailers.pop(stream, None)

    def hold(self, stream: int, held: bool) -> None:
        """Stop, or go on, taking in this stream."""
        if not self._h2:
            self.link.hold(stream, held)
        elif self.open:
            self._h2.hold(stream, held)
            if window_update := self._h2.data_to_send():
                self.link.write(window_update)

    def backed_up(self, stream: int) -> bool:
        return self.link.congested or bool(self._h2 and self._h2.stream_buffers.get(stream))

    def detach(self) -> Link:
        """Give up the link after a 101."""
        self.open = False
        self.link.unlisten(bytes(self._layer.buf))
        return self.link

    def close(self) -> None:
        self.open = False
        self.link.close()
        streams, self._streams = self._streams, {}
        for receiver in streams.values():
            receiver.on_broken()

    def on_data(self, data: bytes) -> None:
        self._feed(events.DataReceived(self._layer.conn, data))
        if self._h2:
            self.on_drain()
        elif len(self._layer.buf) > MAX_UNPARSED_BYTES:
            self.close()

    def on_end(self, clean: bool) -> None:
        # A clean end is how a body with no stated length says that it is whole.
        if clean:
            self._feed(events.ConnectionClosed(self._layer.conn))
        self.close()

    def on_drain(self) -> None:
        for receiver in list(self._streams.values()):
            receiver.on_drain()

    def _feed(self, event: events.Event) -> None:
        if not self.open:
            return
        # A receiver may send on this very channel, so the layer runs to its end before any is called.
        self._todo.extend(self._layer._handle_event(event))
        if self._busy:
            return
        self._busy = True
        try:
            while self._todo:
                command = self._todo.popleft()
                if isinstance(command, ReceiveHttp):
                    self._receive(command.event)
                elif isinstance(command, commands.SendData):
                    self.link.write(command.data)
                elif isinstance(command, commands.CloseConnection):
                    self.close()
        finally:
            self._busy = False

    def _receive(self, event: Any) -> None:
        receiver = self._streams.get(event.stream_id)
        if receiver is None:
            return
        if isinstance(event, _events.ResponseData | _events.RequestData):
            receiver.on_data(event.data)
        elif isinstance(event, _events.ResponseEndOfMessage | _events.RequestEndOfMessage):
            receiver.on_end(self._trailers.pop(event.stream_id, None))
        elif isinstance(event, _events.ResponseHeaders):
            receiver.on_response(event.response, event.end_stream)
        elif isinstance(event, _events.ResponseTrailers | _events.RequestTrailers):
            self._trailers[event.stream_id] = event.trailers
        else:
            self.forget(event.stream_id)
            receiver.on_broken()


class AgentChannel(Channel):
    _Data, _Trailers = _events.ResponseData, _events.ResponseTrailers
    _End, _Reset = _events.ResponseEndOfMessage, _events.ResponseProtocolError

    def __init__(self, link: Link, h2: bool, on_request: Callable[[int, http.Request, bool], None]) -> None:
        super().__init__(link, layers.Http2Server if h2 else layers.Http1Server)
        self._on_request = on_request

    def attach(self, stream: int, receiver: Receiver) -> None:
        self._streams[stream] = receiver

    def send_response(self, stream: int, response: http.Response, empty: bool) -> None:
        self._feed(_events.ResponseHeaders(stream, response, empty))

    def send_continue(self, stream: int) -> None:
        if self._h2:
            self.send_response(stream, http.Response(b"HTTP/2.0", 100, b"", (), None, None, 0, None), False)
        else:
            self.link.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _receive(self, event: Any) -> None:
        if not isinstance(event, _events.RequestHeaders):
            super()._receive(event)
        elif self.open:
            self._on_request(event.stream_id, event.request, event.end_stream)


class UpstreamChannel(Channel):
    _Data, _Trailers = _events.RequestData, _events.RequestTrailers
    _End, _Reset = _events.RequestEndOfMessage, _events.RequestProtocolError

    def __init__(self, link: Link, h2: bool, address: str) -> None:
        super().__init__(link, layers.Http2Client if h2 else layers.Http1Client)
        self.address = address

    @property
    def has_room(self) -> bool:
        if not self.open:
            return False
        if not self._h2:
            return not self._streams and self._layer.state == self._layer.read_headers
        limit = min(MAX_STREAMS, self._h2.remote_settings.max_concurrent_streams)
        return not self._layer.retired and len(self._streams) < limit

    @property
    def is_idle(self) -> bool:
        return not self._streams

    def send_request(self, request: http.Request, empty: bool, receiver: ResponseReceiver) -> int:
        stream = self._h2.get_next_available_stream_id() if self._h2 else 1
        self._streams[stream] = receiver
        self._feed(_events.RequestHeaders(stream, request, empty))
        return stream
