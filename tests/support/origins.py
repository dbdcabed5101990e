"""Scripted servers on loopback, in the test's own threads, that send exactly the bytes they are told to."""

import contextlib
import socket
import ssl
import struct
import threading
from dataclasses import dataclass

import h2.config
import h2.connection
import h2.events
import h11


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes = b""
    trailers: dict | None = None


def head(status=200, **headers):
    fields = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Scripted\r\n{fields}\r\n".encode()


def reply(body=b"ok", status=200, **headers):
    return head(status, content_length=len(body), **headers) + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


STREAM = head(content_type="text/event-stream", transfer_encoding="chunked")
END = chunk(b"")


def _named(fields):
    return {name.decode(): value.decode() for name, value in fields}


class Peer:
    """The server's end of one connection."""

    def __init__(self, connection, origin):
        self.socket = connection
        self.send = connection.sendall
        self._origin = origin
        self._unread = b""

    def recv(self):
        data = self.socket.recv(1 << 16)
        self._origin.received += len(data)
        return data

    def request(self, *, body=True):
        parser = h11.Connection(h11.SERVER)
        if self._unread:
            parser.receive_data(self._unread)
        pieces = []
        while True:
            event = parser.next_event()
            if event is h11.NEED_DATA:
                parser.receive_data(self.recv())
            elif isinstance(event, h11.Request):
                request = Request(event.method.decode(), event.target.decode(), _named(event.headers))
                if not body:
                    return request
            elif isinstance(event, h11.Data):
                pieces.append(event.data)
            elif isinstance(event, h11.EndOfMessage):
                request.body, request.trailers = b"".join(pieces), _named(event.headers)
                self._unread = parser.trailing_data[0]
                self._origin.requests.append(request)
                return request
            else:
                raise ConnectionError

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def wait_for_close(self):
        while self.recv():
            pass

    def serve_h2(self, answer):
        """Call `answer(connection, stream, request)` for each whole request."""
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        requests = {}
        while data := self.recv():
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    headers = _named(event.headers)
                    requests[event.stream_id] = Request(headers[":method"], headers[":path"], headers)
                elif isinstance(event, h2.events.DataReceived):
                    requests[event.stream_id].body += event.data
                    connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self._origin.requests.append(requests[event.stream_id])
                    answer(connection, event.stream_id, requests[event.stream_id])
            self.send(connection.data_to_send())


def answering(response):
    """A script that gives each request these bytes, or those that a function makes of it."""

    def script(peer):
        while True:
            request = peer.request()
            peer.send(response(request) if callable(response) else response)

    return script


def server_context(pem, alpn=("http/1.1",)):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    context.set_alpn_protocols(alpn)
    return context


class Origin:
    """Runs `script(peer)` for each connection."""

    def __init__(self, script, context=None):
        self.requests = []
        self.connections = self.received = 0
        self._script = script
        self._context = context
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, path="/", host="api.example"):
        return f"{'https' if self._context else 'http'}://{host}:{self.port}{path}"

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._talk, args=[connection], daemon=True).start()

    def _talk(self, connection):
        connection.settimeout(120)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, h11.ProtocolError), connection:
            if self._context:
                connection = self._context.wrap_socket(connection, server_side=True)
            with connection:
                self._script(Peer(connection, self))
