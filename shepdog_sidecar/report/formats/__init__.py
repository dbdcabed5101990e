"""Each module here is a format: it has `render(report) -> str`, and `--NAME FILE` writes it."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shepdog_sidecar.report.model import Report


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def render(name: str, report: "Report") -> str:
    return str(importlib.import_module(f"{__name__}.{name}").render(report))
