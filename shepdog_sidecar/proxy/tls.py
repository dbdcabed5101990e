"""TLS as bytes in and bytes out.

The event loop's own TLS will not do. It cannot stay half open, and when a peer closes with no
`close_notify` it throws away whatever a slow reader has not taken yet.
"""

import contextlib
import ssl

_RECORD_BYTES = 16 * 1024
# A memory BIO never shrinks, so a burst goes through it in slices.
_SLICE_BYTES = 256 * 1024


class Tls:
    def __init__(self, context: ssl.SSLContext, server_name: str | None) -> None:
        """With no `server_name`, we are the server."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name)
        self.ready = False
        # The peer has said that it will send no more.
        self.ended = False
        self.error: ssl.SSLError | None = None

    @property
    def alpn(self) -> str | None:
        return self._session.selected_alpn_protocol()

    def shake_hands(self, data: bytes) -> None:
        """Take the handshake as far as these bytes allow. What follows it waits for `decrypt`."""
        self._incoming.write(data)
        try:
            self._session.do_handshake()
            self.ready = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self.error = error

    def decrypt(self, data: bytes) -> bytes:
        self._incoming.write(data)
        pieces = []
        try:
            while self._incoming.pending and not self.ended:
                pieces.append(self._session.read(_RECORD_BYTES))
                self.ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.ended = True
        except ssl.SSLError as error:
            self.error = error
        return b"".join(pieces)

    def replies(self) -> bytes:
        """What the protocol itself has to send: a handshake's next flight, a ticket, an alert."""
        return self._outgoing.read()

    def encrypt(self, data: bytes) -> bytes:
        pieces = []
        for start in range(0, len(data), _SLICE_BYTES):
            self._session.write(data[start : start + _SLICE_BYTES])
            pieces.append(self._outgoing.read())
        return b"".join(pieces)

    def farewell(self) -> bytes:
        # It raises because the peer has not closed in turn, which nobody waits for.
        with contextlib.suppress(ssl.SSLError):
            self._session.unwrap()
        return self._outgoing.read()
