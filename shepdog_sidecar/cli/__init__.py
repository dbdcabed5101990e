"""The command line. Each command is a thin module that imports its machinery only when it runs."""

import sys


def main() -> None:
    from shepdog_sidecar.cli.app import app
    from shepdog_sidecar.cli.console import say
    from shepdog_sidecar.errors import HarnessError, ShepdogError

    try:
        app()
    except ShepdogError as error:
        say(f"shepdog-sidecar: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"shepdog-sidecar: {error}. Check the path, its permissions and the disk.")
        sys.exit(HarnessError.exit_code)
    except Exception as error:
        # Python's own code for a bug is 1, which would read as FAIL.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(HarnessError.exit_code)
