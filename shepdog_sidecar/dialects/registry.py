"""Finding the dialect of an exchange, by its path and by its shape."""

import importlib
import pkgutil
import re
from dataclasses import dataclass
from urllib.parse import unquote

from shepdog_sidecar.dialects import providers
from shepdog_sidecar.dialects.dialect import Dialect
from shepdog_sidecar.dialects.values import Json

for _module in pkgutil.iter_modules(providers.__path__, f"{providers.__name__}."):
    importlib.import_module(_module.name)

DIALECTS = sorted(Dialect.__subclasses__(), key=lambda dialect: dialect.name)

_PATTERNS = {
    "POST": [(re.compile(f"{path}/?$"), dialect) for dialect in DIALECTS for path in dialect.post_paths],
    "GET": [(re.compile(f"{path}/?$"), dialect) for dialect in DIALECTS for path in dialect.get_paths],
}
# Only the end of a path tells, and a pattern's time grows with the square of what it searches.
_TAIL = 512


@dataclass(frozen=True)
class Route:
    dialect: type[Dialect]
    model: str | None


def route(method: str, path: str) -> Route | None:
    tail = unquote(path.partition("?")[0][-_TAIL:])
    for pattern, dialect in _PATTERNS.get(method, ()):
        if found := pattern.search(tail):
            return Route(dialect, found.groupdict().get("model"))
    return None


def is_model_request(method: str, path: str) -> bool:
    return route(method, path) is not None


def recognise(event: Json, expected: Route | None) -> type[Dialect] | None:
    if expected and expected.dialect.recognises(event):
        return expected.dialect
    return next((each for each in DIALECTS if each.on_any_path and each.recognises(event)), None)
