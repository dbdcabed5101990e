"""The command line. Each command is a thin module that imports its machinery only when it runs."""

import gc
import sys

from shepdog_sidecar.errors import HarnessError, ShepdogError

_INTERRUPTED = 130


def main() -> None:
    """Exit code 1 is a command's own verdict. Python and typer would also give it for a crash."""
    try:
        from shepdog_sidecar.cli.streams import guard_streams

        guard_streams()
        code = _run()
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        code = HarnessError.exit_code
    # Python's last search for garbage would take a tenth of a second.
    gc.freeze()
    sys.exit(code)


def _run() -> int:
    from shepdog_sidecar.cli.app import run_app
    from shepdog_sidecar.cli.console import say

    try:
        return run_app()
    except ShepdogError as error:
        say(f"shepdog-sidecar: {error}")
        return error.exit_code
