"""JUnit XML: a suite for each call, and a case for each trial. It is red when the exploration is."""

from xml.etree.ElementTree import Element, SubElement

from shepdog_sidecar.explore.findings import Finding
from shepdog_sidecar.explore.formats.grid import LEGEND, rows
from shepdog_sidecar.explore.formats.terminal import finding_lines
from shepdog_sidecar.explore.results import Exploration
from shepdog_sidecar.explore.standing import Trial
from shepdog_sidecar.report.formats.junit import written
from shepdog_sidecar.report.words import run_lines


def render(found: Exploration) -> str:
    root = Element("testsuites", name="shepdog-sidecar explore")
    findings = {id(trial): each for each in found.findings for trial in each.trials}
    for call, row in rows(found).items():
        suite = SubElement(root, "testsuite", name=call)
        for fault, square in row.items():
            for number, trial in enumerate(square.trials, 1):
                name = f"{trial.scenario}, trial {trial.trial or number}"
                case = SubElement(
                    suite, "testcase", classname=found.agent, name=name, time=f"{trial.seconds:.3f}"
                )
                _describe(case, trial, findings.get(id(trial)))
            if not square.trials:
                case = SubElement(suite, "testcase", classname=found.agent, name=f"{call}, {fault}", time="0")
                SubElement(case, "skipped", message=LEGEND["untried"][1])
    is_undecided = found.verdict in ("UNKNOWN", "ERROR")
    return written(root, found.problems or ((found.summary,) if is_undecided else ()))


def _describe(case: Element, trial: Trial, finding: Finding | None) -> None:
    if finding and finding.change != "known":
        detail = SubElement(case, "failure", type=finding.kind, message=trial.reason)
    elif trial.standing in ("held", "stopped"):
        detail = SubElement(case, "system-out")
    else:
        why = "As in the baseline" if finding else LEGEND[trial.standing][0]
        detail = SubElement(case, "skipped", message=f"{why}: {trial.reason}")
    detail.text = "\n".join([*run_lines(trial), *(finding_lines(finding)[-1:] if finding else ())])
