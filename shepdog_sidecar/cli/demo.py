import sys

from shepdog_sidecar.cli.console import passing_through, print_verdict, say, stop_on_signals
from shepdog_sidecar.cli.options import RECORDS, Local, Records

_EXPECTED = {"careless": "FAIL", "careful": "PASS"}


def command(local: Local = False, records: Records = RECORDS) -> None:
    """Watch a careless agent fail and a careful one pass.

    Both are tool-calling loops on the openai SDK. Their model is scripted: no key, no internet.
    """
    from shepdog_sidecar.runtime.demo import demo_spec
    from shepdog_sidecar.runtime.life import execute

    stop, verdicts = stop_on_signals(), {}
    for manner in _EXPECTED:
        spec = demo_spec(manner, local, records, say)
        say("")
        say(f"The {manner} agent, with a scripted model:")
        result = execute(spec, passing_through(sys.stdout.buffer), stop)
        print_verdict(result, err=False)
        verdicts[manner] = result.verdict
        if stop.asked:
            break
    say("")
    if verdicts != _EXPECTED:
        say("The demo should have given FAIL, then PASS. Run `shepdog-sidecar doctor`.")
        sys.exit(3)
    say("The careless agent was caught, and the careful one passed. Next: shepdog-sidecar show")
