"""A container's output, read as it is written.

The engine's log would not do: it is rotated, and some drivers change bytes that are not UTF-8.
"""

import contextlib
import struct
import threading
from typing import Any

import docker

from shepdog_sidecar.runtime.interface import Write

# The stream's number, three unused bytes, and the size of what follows.
_HEADER = struct.Struct("!BxxxI")
_STDERR = 2


def attach(client: docker.DockerClient, container: str, stdout: Write, stderr: Write) -> threading.Thread:
    """Call it before the container starts. The thread ends with the container's output."""
    handle: Any = client.api.attach_socket(container, {"stdout": 1, "stderr": 1, "stream": 1})
    # docker-py's own reader waits on the descriptor, and so sits on what TLS or ssh has already decoded.
    connection = getattr(handle, "_sock", handle)
    connection.settimeout(None)

    def read(size: int) -> bytes:
        data = b""
        while len(data) < size and (more := connection.recv(size - len(data))):
            data += more
        return data

    def pump() -> None:
        with contextlib.suppress(OSError), contextlib.closing(getattr(handle, "_response", handle)):
            while len(header := read(_HEADER.size)) == _HEADER.size:
                stream, size = _HEADER.unpack(header)
                data = read(size)
                # When our own reader has gone, the agent must still be able to write.
                with contextlib.suppress(OSError):
                    (stderr if stream == _STDERR else stdout)(data)

    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    return thread
