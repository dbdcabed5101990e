"""A companion's pen: `companion NUMBER`. It lets connections in, and out only to the other companions."""

import asyncio
import contextlib
import resource
import signal
import socket
import struct
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from shepdog_sidecar.pen import companion, namespace
from shepdog_sidecar.pen.addresses import PROXY_PORT
from shepdog_sidecar.roles import meeting

_SO_ORIGINAL_DST = 80
_CHUNK_BYTES = 65536
_BUSY_SECONDS = 0.05


def main(arguments: list[str]) -> int:
    namespace.fence([])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    redirected = socket.create_server(("127.0.0.1", PROXY_PORT), backlog=socket.SOMAXCONN)
    path = companion.socket_path(Path(), int(arguments[0]))
    path.unlink(missing_ok=True)
    door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    door.bind(str(path))
    # The sidecar runs as the owner of the records.
    path.chmod(0o666)
    door.listen(socket.SOMAXCONN)
    print(companion.READY, flush=True)
    asyncio.run(_serve(door, redirected))
    return 0


async def _serve(door: socket.socket, redirected: socket.socket) -> None:
    stopped = asyncio.Event()
    for number in meeting.STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, meeting.STOP_SIGNALS)
    serving = asyncio.gather(_accept(door, companion.Door().answer), _accept(redirected, _relay))
    await stopped.wait()
    serving.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await serving


async def _accept(
    listener: socket.socket, handle: Callable[[socket.socket], Coroutine[Any, Any, None]]
) -> None:
    listener.setblocking(False)
    tasks: set[asyncio.Task[None]] = set()
    while True:
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:
            await asyncio.sleep(_BUSY_SECONDS)
            continue
        tasks.add(task := asyncio.create_task(handle(connection)))
        task.add_done_callback(tasks.discard)


async def _relay(client: socket.socket) -> None:
    with client, contextlib.suppress(OSError, ExceptionGroup):
        port, packed = struct.unpack_from("!2xH4s", client.getsockopt(socket.SOL_IP, _SO_ORIGINAL_DST, 16))
        if number := companion.number_at(socket.inet_ntoa(packed)):
            with await companion.connect(Path(), number, port) as server:
                async with asyncio.TaskGroup() as both:
                    both.create_task(_copy(client, server))
                    both.create_task(_copy(server, client))


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while data := await loop.sock_recv(source, _CHUNK_BYTES):
        await loop.sock_sendall(sink, data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
