"""One HTML file that fetches nothing: the findings, the map, and each trial in full."""

from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from shepdog_sidecar.explore.formats.grid import LEGEND, columns, rows
from shepdog_sidecar.explore.results import Exploration
from shepdog_sidecar.report.formats.html import page

_PAGE = Path(__file__).parents[1] / "page"


def render(found: Exploration) -> str:
    grid, faults = rows(found), columns(found)
    trials = [trial for row in grid.values() for square in row.values() for trial in square.trials]
    trials.sort(key=lambda each: [*LEGEND].index(each.standing))
    return page(
        _PAGE / "map.html.j2",
        found=found,
        grid=grid,
        faults=faults,
        kinds=[(kind, len([*each])) for kind, each in groupby(faults, lambda each: each.kind)],
        legend=LEGEND,
        trials=trials,
        places={id(trial): place for place, trial in enumerate(trials)},
        map_style=Markup((_PAGE / "map.css").read_text("utf-8")),
    )
