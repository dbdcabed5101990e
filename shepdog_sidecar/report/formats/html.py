"""One HTML file that fetches nothing. It reads whole without its script, which only filters."""

import base64
import time
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from shepdog_sidecar.report.model import Report
from shepdog_sidecar.report.words import duration
from shepdog_sidecar.suite.outcome import STATUSES, by_severity
from shepdog_sidecar.version import VERSION

_PAGE = Path(__file__).parents[1] / "page"


def render(report: Report) -> str:
    runs = by_severity(report.total.runs)
    return page(
        _PAGE / "report.html.j2",
        report=report,
        runs=runs,
        run_places={id(run): place for place, run in enumerate(runs)},
        cell_places={(cell.agent, cell.scenario): place for place, cell in enumerate(report.cells)},
        agents=[*dict.fromkeys(cell.agent for cell in report.cells)],
        scenarios=[*dict.fromkeys(cell.scenario for cell in report.cells)],
        statuses=STATUSES,
    )


def page(template: Path, **names: Any) -> str:
    """The template may use those of this folder, and the style and script that they share."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _PAGE]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "utc": _utc, "share": _share, "count": "{:,}".format}
    script = (_PAGE / "report.js").read_text("utf-8")
    text = environment.get_template(template.name).render(
        **names,
        id=id,
        version=VERSION,
        style=Markup((_PAGE / "report.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
    )
    return text + "\n"


def _utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(max(0, seconds)))


def _share(part: float, whole: float = 1) -> str:
    return f"{min(1, max(0, part / whole if whole else 0)) * 100:.2f}%"
