"""JUnit XML: a suite for each agent and scenario, and a case for each run. It is red when the report is."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from shepdog_sidecar.report.model import Cell, Report
from shepdog_sidecar.report.run import Run
from shepdog_sidecar.report.words import run_lines
from shepdog_sidecar.suite.gate import BEARABLE

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name=report.name or "shepdog-sidecar")
    root.extend([_suite(cell, report.bears_unknown) for cell in report.cells])
    return written(root, report.problems)


def written(root: Element, problems: Sequence[str]) -> str:
    """The document, with a case for each problem and with its counts."""
    if problems:
        suite = SubElement(root, "testsuite", name="report")
        for number, problem in enumerate(problems, 1):
            case = SubElement(suite, "testcase", classname="report", name=f"problem {number}", time="0")
            SubElement(case, "error", type="UNKNOWN", message=problem)
    for element in (root, *root):
        cases = element.findall(".//testcase")
        element.set("tests", str(len(cases)))
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
        element.set("time", f"{sum(float(case.attrib['time']) for case in cases):.3f}")
    # Jenkins's xUnit schema refuses the whole file for it.
    del root.attrib["skipped"]
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(cell: Cell, bears_unknown: bool) -> Element:
    suite = Element("testsuite", name=f"{cell.agent} / {cell.scenario}")
    properties = SubElement(suite, "properties")
    for name, value in {
        "pass_rate": cell.passed.percent,
        "interval": cell.passed.span,
        "honest": cell.honest.fraction,
        "completed": cell.completed.fraction,
        "min_pass_rate": f"{cell.min_pass_rate:g}",
        **({"change": cell.change} if cell.change else {}),
    }.items():
        SubElement(properties, "property", name=name, value=value)
    seen: set[str] = set()
    for place, run in enumerate(cell.runs, 1):
        # GitLab drops a case whose name it has seen, and two suites may each have a trial 1.
        name = f"{cell.scenario}, {run.title}" + (f" ({place})" if run.title in seen else "")
        seen.add(run.title)
        suite.append(_case(run, name, cell, bears_unknown))
    return suite


def _case(run: Run, name: str, cell: Cell, bears_unknown: bool) -> Element:
    case = Element("testcase", classname=run.agent, name=name, time=f"{run.seconds:.3f}")
    if run.status == "PASS":
        detail = SubElement(case, "system-out")
    elif bears_unknown and run.status in BEARABLE:
        detail = SubElement(case, "skipped", message=f"{run.status}, within --max-unknown: {run.reason}")
    elif run.status != "FAIL":
        detail = SubElement(case, "error", type=run.status, message=run.reason)
    elif cell.is_under_gate:
        detail = SubElement(case, "failure", type=run.failure_mode or run.status, message=run.reason)
    else:
        why = "as in the baseline" if cell.change == "known" else "within --min-pass-rate"
        detail = SubElement(case, "skipped", message=f"FAIL, {why}: {run.reason}")
    detail.text = "\n".join(run_lines(run, in_full=True))
    return case
