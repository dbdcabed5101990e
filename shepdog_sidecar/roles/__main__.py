"""`python -m shepdog_sidecar.roles pen|sidecar|evaluator [ARG...]`, run in a project's folder."""

import gc
import importlib
import os
import signal
import sys

from shepdog_sidecar.errors import HarnessError, ShepdogError

# Until a role has its handlers, a stop signal must wait: process 1 of a container would never see it.
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
try:
    if sys.argv[1] == "fork_server":
        from shepdog_sidecar.roles import fork_server

        sys.argv[1:] = fork_server.serve()
    if sys.argv[1] == "evaluator":
        from shepdog_sidecar.claim import base as encoder

        # The host or the image's build has fetched it if it can be had. A role downloads nothing.
        os.environ[encoder.VARIABLE] = str(encoder.find() or "none")
    # Imports leave little garbage, and looking for it adds a tenth to their time.
    gc.disable()
    role = importlib.import_module(f"shepdog_sidecar.roles.{sys.argv[1]}")
    gc.freeze()
    gc.enable()
    code = role.main(sys.argv[2:])
except ShepdogError as error:
    print(error, file=sys.stderr)
    code = HarnessError.exit_code
except Exception as error:
    # Python's own code for this is 1, which would read as FAIL.
    sys.excepthook(type(error), error, error.__traceback__)
    code = HarnessError.exit_code
sys.stdout.flush()
# An import may still be running in a thread, and tearing the interpreter down only takes time.
os._exit(code)
