"""HTTP over a link: mitmproxy's layer for the protocol, driven with no task and no hook in between."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, Literal, Protocol

from h2.errors import ErrorCodes
from mitmproxy import connection, http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import _events
from mitmproxy.proxy.layers.http._base import ReceiveHttp

from shepdog_sidecar.proxy import layers
from shepdog_sidecar.proxy.link import Link

# The most that HTTP/1 may leave unparsed: a message's headers, or requests sent ahead of their turn.
MAX_UNPARSED_BYTES = layers.MAX_HEAD_BYTES
# A peer that asks and asks but never reads is no longer read once this much waits for it.
_MAX_BACKLOG_BYTES = 8 * 1024 * 1024
MAX_STREAMS = 100
_IDLE_UPLOAD_SECONDS = 0.5

# Why a stream ended before it was whole.
Cause = Literal["closed", "reset", "refused", "malformed"]


class Receiver(Protocol):
    """Takes the incoming half of one stream."""

    def on_data(self, data: bytes) -> None: ...

    def on_end(self, trailers: http.Headers | None) -> None: ...

    def on_broken(self, cause: Cause) -> None: ...

    def on_drain(self) -> None:
        """The outgoing half may have room again."""


class ResponseReceiver(Receiver, Protocol):
    def on_interim(self, response: http.Response) -> None: ...

    def on_response(self, response: http.Response, empty: bool) -> None: ...


class Channel:
    _Data: Any
    _Trailers: Any
    _End: Any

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
        self._busy = self._detached = False

    @property
    def is_h2(self) -> bool:
        return self._h2 is not None

    @property
    def is_idle(self) -> bool:
        return not (self._streams or self._detached or (self._h2 and self._h2.stream_buffers))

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
        self._bound_unparsed()

    def reset(self, stream: int, *, retry: bool = False) -> None:
        """Break a stream off. For HTTP/1 that closes the connection."""
        self.forget(stream)
        if not self._h2:
            self.close()
        elif self.open and not self._layer.is_closed(stream):
            self._h2.stream_trailers.pop(stream, None)
            self._h2.reset_stream(stream, ErrorCodes.REFUSED_STREAM if retry else ErrorCodes.CANCEL)
            self.link.write(self._h2.data_to_send())

    def forget(self, stream: int) -> None:
        self.hold(stream, False)
        self._streams.pop(stream, None)
        self._trailers.pop(stream, None)
        if self._h2:
            # mitmproxy keeps the entry for ever unless the peer is the last to finish.
            self._layer.streams.pop(stream, None)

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
        self.open, self._detached = False, True
        self.link.unlisten(bytes(self._layer.buf))
        return self.link

    def close(self, cause: Cause = "closed") -> None:
        self.open = False
        self.link.close()
        streams, self._streams = self._streams, {}
        for receiver in streams.values():
            receiver.on_broken(cause)

    def on_data(self, data: bytes) -> None:
        self._feed(events.DataReceived(self._layer.conn, data))
        if not self.open:
            return
        if self.link.congested and self.link.backlog > _MAX_BACKLOG_BYTES:
            self.link.hold("backlog", True)
        if self._h2:
            self._tell_of_room()
        self._bound_unparsed()

    def _bound_unparsed(self) -> None:
        if self._h2 or not self.open:
            return
        is_full = len(self._layer.buf) > MAX_UNPARSED_BYTES
        if is_full and self._layer.state != self._layer.wait:
            self.close("malformed")
        else:
            self.link.hold("unparsed", is_full)

    def on_end(self, clean: bool) -> None:
        # A clean end is how a body with no stated length says that it is whole.
        if clean:
            self._feed(events.ConnectionClosed(self._layer.conn))
        self.close("closed" if clean else "reset")

    def on_drain(self) -> None:
        self.link.hold("backlog", False)
        self._tell_of_room()

    def _tell_of_room(self) -> None:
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
                # Not its subclass, a half-close that mitmproxy asks for by mistake after an early answer.
                elif type(command) is commands.CloseConnection:
                    peer_left = self.link.ended or (self._h2 and self._h2.peer_left)
                    self.close("closed" if peer_left else "malformed")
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
        elif isinstance(event, layers.Interim):
            receiver.on_interim(event.response)
        else:
            self.forget(event.stream_id)
            receiver.on_broken("refused" if isinstance(event, layers.StreamRefused) else "reset")


class AgentChannel(Channel):
    _Data, _Trailers = _events.ResponseData, _events.ResponseTrailers
    _End = _events.ResponseEndOfMessage

    def __init__(self, link: Link, h2: bool, on_request: Callable[[int, http.Request, bool], None]) -> None:
        super().__init__(link, layers.Http2Server if h2 else layers.Http1Server)
        self._on_request = on_request
        # The exchanges that outlast the agent's interest in them.
        self.lingering: set[asyncio.Future[None]] = set()

    def attach(self, stream: int, receiver: Receiver) -> None:
        self._streams[stream] = receiver

    def reset(self, stream: int, *, retry: bool = False) -> None:
        if not self._h2 and self._layer.ends_by_closing:
            self.link.reset()
        super().reset(stream, retry=retry)

    def send_response(self, stream: int, response: http.Response, empty: bool) -> None:
        self._feed(_events.ResponseHeaders(stream, response, empty))

    def send_interim(self, stream: int, response: http.Response) -> None:
        if self._h2:
            self.send_response(stream, response, False)
        else:
            data = response.data
            self.link.write(
                b"HTTP/1.1 %d %s\r\n%s\r\n" % (data.status_code, data.reason, bytes(data.headers))
            )

    def send_end(self, stream: int, trailers: http.Headers | None) -> None:
        super().send_end(stream, trailers)
        if self._h2:
            if self._h2.lacks_body(stream):
                self._end_upload_once_idle(stream, None)
        elif self.open and self._layer.has_said_all:
            # The agent may have stopped its upload to wait for our end. A full close would reset one that
            # has not, and could cost it the response.
            self.link.finish_writing()

    def _end_upload_once_idle(self, stream: int, received_before: int | None) -> None:
        """Once answered, curl drops an upload and waits for a reset. httpx goes on, and fails at one."""
        if not (self._h2 and self.open):
            return
        received = self._h2.received(stream)
        if received != received_before or self.backed_up(stream):
            loop = asyncio.get_running_loop()
            loop.call_later(_IDLE_UPLOAD_SECONDS, self._end_upload_once_idle, stream, received)
            return
        if not self._layer.is_closed(stream):
            self._h2.reset_stream(stream, ErrorCodes.NO_ERROR)
        else:
            # curl 7 misses the end of a stream that it gave up, until another frame wakes it.
            self._h2.ping(bytes(8))
        self.link.write(self._h2.data_to_send())

    def _receive(self, event: Any) -> None:
        if not isinstance(event, _events.RequestHeaders):
            super()._receive(event)
        elif self.open:
            self._on_request(event.stream_id, event.request, event.end_stream)


class UpstreamChannel(Channel):
    _Data, _Trailers = _events.RequestData, _events.RequestTrailers
    _End = _events.RequestEndOfMessage

    def __init__(self, link: Link, h2: bool, addresses: list[str], is_to_proxy: bool) -> None:
        super().__init__(link, layers.Http2Client if h2 else layers.Http1Client)
        self.addresses = addresses
        # Its requests go to the upstream proxy, by their whole URLs.
        self.is_to_proxy = is_to_proxy
        self.requests = 0

    def start(self) -> None:
        if self._h2:
            super().start()
        else:
            self._feed(events.Start())
            # A busy server may answer before it is asked. That waits for the request that dialled it.
            asyncio.get_running_loop().call_soon(self.link.listen, self)

    @property
    def has_room(self) -> bool:
        if not self.open or self._layer.retired:
            return False
        if not self._h2:
            return not self._streams and self._layer.state == self._layer.read_headers
        limit = min(MAX_STREAMS, self._h2.remote_settings.max_concurrent_streams)
        return self._h2.open_outbound_streams < limit

    def send_request(self, request: http.Request, empty: bool, receiver: ResponseReceiver) -> int:
        stream = self._h2.get_next_available_stream_id() if self._h2 else 1
        self._streams[stream] = receiver
        self.requests += 1
        self._feed(_events.RequestHeaders(stream, request, empty))
        return stream
