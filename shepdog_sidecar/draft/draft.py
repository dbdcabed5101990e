"""The draft as a whole: a scenario, an allow-list, and the command that uses both."""

import re
from dataclasses import dataclass
from pathlib import Path

from shepdog_sidecar.draft.allow import allow_list, routes_for
from shepdog_sidecar.draft.observed import Observed, observe
from shepdog_sidecar.draft.scenario import draft_scenario
from shepdog_sidecar.evaluate.run import judge_run
from shepdog_sidecar.record.chain import SCENARIO
from shepdog_sidecar.report.reproduce import quote, stored_command
from shepdog_sidecar.scenario.load import parse
from shepdog_sidecar.spec import SWITCHES
from shepdog_sidecar.text import shown

_MAX_NAMED = 10
# The draft takes their place. A cassette is bound to the old scenario's seed and requests.
_REPLACED = ("--scenario", "--on", "--egress", "--allow", "--cassette")


@dataclass(frozen=True)
class Draft:
    scenario: str
    allow: list[str]
    command: str
    notes: list[str]


def draft(record: Path, out: Path) -> Draft:
    """`record` is a run's folder, or a chain alone. `out` is where the scenario is to go."""
    observed = observe(record)
    has_scenario = record.is_dir() and SCENARIO in observed.start.files
    routes = routes_for(observed.uses)
    notes = _notes(observed, [each.host for each in observed.uses if each not in routes])
    if observed.used_mocks and has_scenario:
        scenario = (record / SCENARIO).read_text("utf-8")
        notes.append("The run needs its scenario's mocks, so the draft is a copy of that scenario.")
    else:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", out.stem).lstrip("_.-")[:80] or "draft"
        scenario = draft_scenario(name, judge_run(record).task if has_scenario else "", observed, routes)
    parse(scenario, str(out))

    stored = stored_command(record, observed.start) if record.is_dir() else None
    words, command = stored or (["--image", "IMAGE"], [])
    kept = [option for option in _options(words) if option[0] not in _REPLACED]
    allow = allow_list(routes.values())
    # A path that spells a built-in's name would be taken for it.
    path = str(out) if out.suffix or out.parent != Path() else f"./{out}"
    options = [*kept, ["--scenario", path], ["--egress", "listed"], *(["--allow", rule] for rule in allow)]
    lines = [["shepdog-sidecar", "run"], *options, *([["--", *command]] if command else [])]
    return Draft(scenario, allow, " \\\n  ".join(" ".join(map(quote, line)) for line in lines), notes)


def _options(words: list[str]) -> list[list[str]]:
    rest = iter(words)
    return [[word] if word in SWITCHES else [word, next(rest, "")] for word in rest]


def _notes(observed: Observed, unnamed: list[str]) -> list[str]:
    notes = [] if observed.is_whole else ["The record has a gap or no seal, so the list may lack something."]
    for hosts, why in ((observed.denied, "the run was refused them"), (unnamed, "no rule can name them")):
        if names := [shown(each, 80) for each in dict.fromkeys(hosts)]:
            more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
            notes.append(f"Left out, as {why}: {', '.join(names[:_MAX_NAMED])}{more}.")
    return notes
