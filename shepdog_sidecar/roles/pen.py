"""The pen: `pen [PORT...] [-- COMMAND...]`. Each port is a loopback port that the scenario serves."""

import os
import signal
from pathlib import Path

from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen import handover, namespace
from shepdog_sidecar.roles import meeting
from shepdog_sidecar.settings import Places


def main(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    ports, command = [int(port) for port in arguments[:split]], arguments[split + 1 :]
    address = Places(Path()).pen_socket
    try:
        sockets = handover.open_sockets(ipv6=namespace.fence(ports))
    except (HarnessError, OSError) as error:
        if isinstance(error, OSError):
            error = HarnessError(f"The pen cannot open its sockets: {error}", "The kernel needs NFLOG.")
        handover.send_failure(meeting.connect(address), error)
        return error.exit_code
    sidecar = meeting.connect(address)
    handover.send(sidecar, sockets)
    if command and os.fork():
        # With no container to share the namespace, the agent inherits it, and Python's signals must not.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(command[0], command)
    if command:
        # This is the child, and whoever reads the agent's output must not wait for it.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    # Compose stops every service when the first one exits, so stay until the sidecar goes.
    handover.serve_sockets(sidecar)
    return 0
