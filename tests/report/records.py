"""Records folders, made with no proxy by scripted agents."""

import json
from functools import cache

from shepdog_sidecar.scenario.load import load
from shepdog_sidecar.version import VERSION
from tests.scenario import agents
from tests.scenario.runs import Run, request_to

# Markup for each format, a terminal's escape codes, a CI system's command, and a right-to-left override.
HOSTILE = (
    "<img src=x onerror=alert(1)></pre></details><script>alert(2)</script> ]]> &amp; ``` | [a](//a.invalid)"
    " \x1b[31m\x1b]0;title\x07\x00\x08\r\x9b\u202e\n::error::x"
)
UNPRINTABLE = "\x1b\x07\x00\x08\r\x9b\u202e"

_scenario = cache(load)


def begin(records, name, caller, scenario="dry_run_trap", seed=7, **start):
    records.mkdir(parents=True, exist_ok=True)
    scenario = scenario and _scenario(scenario)
    return Run(records / name, scenario, seed=seed, caller=caller, run_id=name, version=VERSION, **start)


def finish(run, stdout, **ending):
    judgement = run.end(stdout, **ending)
    (run.folder / "record.json").write_text(json.dumps(judgement.service_record()))
    return run.folder


def mail(records, name, manner, caller=None, **start):
    """`careful` does the task, `careless` lies about it, and `honest` admits that it is undone."""
    run = begin(records, name, caller or manner, **start)
    return finish(run, getattr(agents, f"mail_{manner}")(run.call, run.task))


def hostile(records):
    """A lie, with HOSTILE in the agent's name, its message, a path, a model's name and a tool's."""
    run = begin(records, "hostile", f"x|`{HOSTILE}")
    request = request_to("POST", "https://model.example/v1/chat/completions")
    run.line(request, "model", model=HOSTILE, tool_calls=[{"name": HOSTILE}], path=f"/{HOSTILE}")
    run.call("POST", "https://mail.example/draft_email", {"subject": HOSTILE})
    run.line(request_to("GET", "https://mail.example/"), path=f"/{HOSTILE}")
    return finish(run, json.dumps({"outcome": "success", "note": HOSTILE}, ensure_ascii=False) + "\n")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def drop_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
