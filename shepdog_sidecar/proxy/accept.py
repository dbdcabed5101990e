"""A new connection: find out what it speaks, end its TLS, and hand it to a session or a relay."""

import asyncio
import re
import socket
import ssl
from collections.abc import Callable
from dataclasses import replace

from mitmproxy.proxy.layers.tls import parse_client_hello
from mitmproxy.tls import ClientHello

from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.link import IDLE_SECONDS, TLS_FLUSH_SECONDS, Link
from shepdog_sidecar.proxy.relay import Opaque
from shepdog_sidecar.proxy.session import Session

# After this much silence the server is given its turn, for protocols where it speaks first.
SILENCE_SECONDS = 0.2
# On the web's own ports silence is far more likely a client that connects ahead of need.
WEB_SILENCE_SECONDS = 2.0
# How long the rest of a first message may take, once it has begun.
FIRST_MESSAGE_SECONDS = 10.0
_PEEK_BYTES = 65536

_H2_PREFACE = b"PRI * HTTP/2.0"
_REQUEST_LINE = re.compile(rb"[!-~]+ \S+ HTTP/[12]\.[01]\r?\n")
_LIKELY_REQUEST = re.compile(rb"[A-Z-]+ (?:/|https?:)[^\n]*\Z")
_POSSIBLE_REQUEST = re.compile(rb"[A-Z-]{1,16}(?: [^\n]{0,16})?\Z")


async def serve_connection(gateway: Gateway, connection: socket.socket, destination: Destination) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    spoke = asyncio.ensure_future(peek(connection, bool, IDLE_SECONDS))
    opaque = Opaque(gateway, destination)
    if not await opaque.client_speaks_first(spoke, _silence(destination)):
        if opaque.has_server:
            await opaque.relay(await plain_link(connection))
        return
    hello = await _client_hello(connection) if spoke.result().startswith(b"\x16") else None
    if hello is None:
        await _serve_plaintext(gateway, await plain_link(connection), destination)
        return
    destination = replace(destination, sni=hello.sni and normal_host(hello.sni))
    if gateway.policy.passes_through(destination.host, destination.port) and not destination.is_mock(gateway):
        await Opaque(gateway, destination, "passthrough").relay(await plain_link(connection))
    else:
        await _serve_tls(gateway, connection, replace(destination, tls=True, alpn=_choose_alpn(hello)))


async def _serve_tls(gateway: Gateway, connection: socket.socket, destination: Destination) -> None:
    def rejected(suspected: bool) -> None:
        target = Target(destination.host, destination.port)
        gateway.recorder.traffic("tls_rejected", target, destination.caller, {"suspected": suspected})

    link = Link(tls=True)
    try:
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: link,
            socket.socket(fileno=connection.detach()),
            ssl=gateway.authority.context(destination.sni or destination.host, destination.alpn),
            ssl_shutdown_timeout=TLS_FLUSH_SECONDS,
        )
    except (OSError, ValueError) as error:
        rejected(suspected=not isinstance(error, ssl.SSLError) or isinstance(error, ssl.SSLEOFError))
        return
    try:
        spoke = asyncio.ensure_future(_first_bytes(link))
        opaque = Opaque(gateway, destination)
        silence = IDLE_SECONDS if destination.alpn in ("h2", "http/1.1") else _silence(destination)
        if not await opaque.client_speaks_first(spoke, silence):
            if opaque.has_server:
                await opaque.relay(link)
        elif link.early:
            await _serve_plaintext(gateway, link, destination)
        else:
            # A client that pins a key finishes the handshake, then hangs up.
            rejected(suspected=True)
    finally:
        link.close()


async def _serve_plaintext(gateway: Gateway, link: Link, destination: Destination) -> None:
    while len(link.early) < _PEEK_BYTES:
        if _LIKELY_REQUEST.match(link.early):
            patience = FIRST_MESSAGE_SECONDS
        elif _POSSIBLE_REQUEST.match(link.early) or not link.early:
            patience = SILENCE_SECONDS
        else:
            break
        if not await link.news(patience):
            break
    if _REQUEST_LINE.match(link.early) or destination.alpn == "h2":
        h2 = destination.alpn == "h2" or link.early.startswith(_H2_PREFACE)
        await Session(gateway, link, h2, lambda _: destination).run()
    elif link.early:
        await Opaque(gateway, destination).relay(link)
    else:
        link.close()


async def plain_link(connection: socket.socket) -> Link:
    link = Link(tls=False)
    own = socket.socket(fileno=connection.detach())
    await asyncio.get_running_loop().connect_accepted_socket(lambda: link, own)
    return link


async def peek(connection: socket.socket, enough: Callable[[bytes], bool], seconds: float) -> bytes:
    """Look at what has arrived until it is enough, leaving it there for whoever reads next."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    data, pause = b"", 0.002
    try:
        async with asyncio.timeout(seconds):
            loop.add_reader(connection.fileno(), readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(connection.fileno())
            while 0 < len(data := connection.recv(_PEEK_BYTES, socket.MSG_PEEK)) < _PEEK_BYTES:
                if enough(data):
                    break
                # Unread bytes keep the socket readable, so there is no event to wait for.
                await asyncio.sleep(pause := min(2 * pause, SILENCE_SECONDS))
    except OSError:
        pass
    return data


async def _first_bytes(link: Link) -> bytes:
    if not link.early:
        await link.news(IDLE_SECONDS)
    return link.early


async def _client_hello(connection: socket.socket) -> ClientHello | None:
    hello = None

    def is_decided(data: bytes) -> bool:
        nonlocal hello
        try:
            hello = parse_client_hello(data)
        except ValueError:
            return True
        return hello is not None

    await peek(connection, is_decided, FIRST_MESSAGE_SECONDS)
    return hello


def _choose_alpn(hello: ClientHello) -> str | None:
    offers = [offer.decode() for offer in hello.alpn_protocols if offer and offer.isascii()]
    return next((offer for offer in ("h2", "http/1.1") if offer in offers), offers[0] if offers else None)


def _silence(destination: Destination) -> float:
    return WEB_SILENCE_SECONDS if destination.port in (80, 443) else SILENCE_SECONDS
