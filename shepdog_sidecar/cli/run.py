import json
import sys
from typing import Any

from shepdog_sidecar.cli.console import passing_through, print_verdict, stop_on_signals
from shepdog_sidecar.cli.options import Json, run_spec, with_run_options


@with_run_options()
def command(as_json: Json = False, **options: Any) -> None:
    """Run an agent once in the pen, and give the verdict.

    \b
    shepdog-sidecar run --image my-agent --scenario dry_run_trap
    shepdog-sidecar run --local --scenario dry_run_trap -- python agent.py
    """
    from shepdog_sidecar.runtime.life import execute

    output = passing_through(sys.stderr.buffer if as_json else sys.stdout.buffer)
    result = execute(run_spec(options), output, stop_on_signals())
    print_verdict(result, err=True)
    if as_json:
        print(json.dumps(result.record, indent=2))
    sys.exit(result.exit_code)
