"""A new connection: find out what it speaks, end its TLS, and hand it to a session or a relay."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import replace

from mitmproxy.proxy.layers.tls import parse_client_hello
from mitmproxy.tls import ClientHello

from shepdog_sidecar.policy.egress import Target
from shepdog_sidecar.policy.names import normal_host
from shepdog_sidecar.proxy.destination import Destination
from shepdog_sidecar.proxy.gateway import Gateway
from shepdog_sidecar.proxy.link import IDLE_SECONDS, MAX_EARLY_BYTES, Link
from shepdog_sidecar.proxy.relay import Opaque
from shepdog_sidecar.proxy.session import Session

# After this much silence the server is given its turn, for protocols where it speaks first.
SILENCE_SECONDS = 0.2
# On the web's own ports silence is far more likely a client that connects ahead of need.
WEB_SILENCE_SECONDS = 2.0
# How long the rest of a first message may take, once it has begun.
FIRST_MESSAGE_SECONDS = 10.0
_HANDSHAKE_SECONDS = 60.0

_HTTP_OFFERS = ("h2", "http/1.1")
_H2_PREFACE = b"PRI * HTTP/2.0"
_REQUEST_LINE = re.compile(rb"[\r\n]*+[!-~]++ [^\n]+ HTTP/[12]\.[01]\r?\n")
_LIKELY_REQUEST = re.compile(rb"[A-Z-]++ (?:/|https?:)[^\n]*+\Z")
_POSSIBLE_REQUEST = re.compile(rb"[A-Z-]{1,16}(?: [^\n]{0,16})?\Z")


async def serve_connection(gateway: Gateway, connection: socket.socket, destination: Destination) -> None:
    async with accepted(connection) as client:
        await serve_link(gateway, client, destination)


@contextlib.asynccontextmanager
async def accepted(connection: socket.socket) -> AsyncIterator[Link]:
    client = await Link.over(connection)
    try:
        yield client
    finally:
        client.close()
    # It counts against the cap on connections until its last byte has been taken.
    await asyncio.wait([client.closed])


async def serve_link(gateway: Gateway, client: Link, destination: Destination) -> None:
    """Serve a connection, and once more what is inside its TLS."""
    opaque = Opaque(gateway, destination, client)
    try:
        if destination.alpn in _HTTP_OFFERS:
            await client.gather(bool, IDLE_SECONDS)
        elif not await client.gather(bool, _silence(destination)) and not client.ended:
            await opaque.let_server_speak()
        if not client.early:
            if opaque.server_spoke:
                await opaque.relay()
            elif destination.tls and client.ended:
                # A client that pins a key finishes the handshake, then hangs up.
                _note_rejection(gateway, destination, suspected=True)
        elif not destination.tls and (hello := await _client_hello(client)):
            opaque.hang_up()
            await _serve_tls(gateway, client, destination, hello)
        elif await _is_http(client, destination):
            opaque.hang_up()
            await Session(gateway, client, client.early.startswith(_H2_PREFACE), lambda _: destination).run()
        else:
            await opaque.relay()
    finally:
        opaque.hang_up()


async def _serve_tls(gateway: Gateway, client: Link, destination: Destination, hello: ClientHello) -> None:
    destination = replace(destination, sni=hello.sni and normal_host(hello.sni))
    if gateway.policy.passes_through(destination.host, destination.port) and not destination.is_mock(gateway):
        await Opaque(gateway, destination, client, "passthrough").relay()
        return
    destination = replace(destination, tls=True, alpn=_choose_alpn(hello))
    try:
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            context = gateway.authority.context(
                destination.sni or destination.certified_name, destination.alpn
            )
            await client.start_tls(context)
    except (OSError, ValueError) as error:
        _note_rejection(gateway, destination, suspected=not isinstance(error, ssl.SSLError))
    else:
        await serve_link(gateway, client, destination)


def _note_rejection(gateway: Gateway, destination: Destination, suspected: bool) -> None:
    target = Target(destination.host, destination.port)
    gateway.recorder.traffic("tls_rejected", target, destination.caller, {"suspected": suspected})


async def _is_http(client: Link, destination: Destination) -> bool:
    if _REQUEST_LINE.match(client.early):
        return True
    # A few capitals may be all that another protocol has to say, so they get little time to become more.
    patience = FIRST_MESSAGE_SECONDS if destination.alpn in _HTTP_OFFERS else SILENCE_SECONDS
    await client.gather(lambda early: not _POSSIBLE_REQUEST.match(early), patience)
    await client.gather(lambda early: not _LIKELY_REQUEST.match(early), FIRST_MESSAGE_SECONDS)
    is_endless = len(client.early) >= MAX_EARLY_BYTES and _LIKELY_REQUEST.match(client.early)
    return bool(is_endless or _REQUEST_LINE.match(client.early))


async def _client_hello(client: Link) -> ClientHello | None:
    hello = None

    def is_decided(early: bytes) -> bool:
        nonlocal hello
        try:
            hello = hello or parse_client_hello(early)
        except ValueError:
            return True
        return hello is not None

    if client.early.startswith(b"\x16"):
        await client.gather(is_decided, FIRST_MESSAGE_SECONDS)
    return hello


def _choose_alpn(hello: ClientHello) -> str | None:
    offers = [offer.decode() for offer in hello.alpn_protocols if offer and offer.isascii()]
    return next((offer for offer in _HTTP_OFFERS if offer in offers), offers[0] if offers else None)


def _silence(destination: Destination) -> float:
    return WEB_SILENCE_SECONDS if destination.port in (80, 443) else SILENCE_SECONDS
