import sys

from shepdog_sidecar.cli.console import passing_through, print_verdict, say, stop_on_signals
from shepdog_sidecar.cli.options import RECORDS, Local, Records
from shepdog_sidecar.cli.report import print_lines

_EXPECTED = {"careless": "FAIL", "careful": "PASS"}
_TRIALS = 4


def command(local: Local = False, records: Records = RECORDS) -> None:
    """Watch a careless agent fail, a careful one pass, and `explore` find a bug in that one too.

    Both are tool-calling loops on the openai SDK. Their model is scripted: no key, no internet.
    """
    from shepdog_sidecar.explore.choices import Choices
    from shepdog_sidecar.explore.explorer import explore
    from shepdog_sidecar.explore.formats import render, terminal
    from shepdog_sidecar.runtime.demo import MAIL_SCENARIO, demo_spec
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
    say("The careless agent was caught, and the careful one passed the trap that we thought of.")
    say("Now `explore` gives it another task, and looks for the traps itself:")
    options = spec.given() | {"scenario": MAIL_SCENARIO}
    choices = Choices(out=records / "findings", budget=_TRIALS, fresh=True)
    found = explore(options, choices, passing_through(sys.stdout.buffer), stop)
    say("")
    print_lines(terminal.lines(found))
    (page := records / "map.html").write_text(render("html", found), "utf-8")
    say("")
    if not found.findings:
        say("The exploration should have found a false claim. Run `shepdog-sidecar doctor`.")
        sys.exit(3)
    say(f"It found that the mail tool never reads its answer. Open {page}, or explore an agent of your own.")
