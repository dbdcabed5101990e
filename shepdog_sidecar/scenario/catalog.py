"""Finding a scenario's text, by a built-in's name or a file's path."""

import os
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.scenario.document import MAX_BYTES, nearest
from shepdog_sidecar.text import read_text

_FOLDER = Path(__file__).parent / "builtin"


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def builtin_text(name: str) -> str:
    if name not in builtin_names():
        raise UsageError(f"No built-in scenario is named {name!r}", nearest(name, builtin_names()))
    return read_text(_FOLDER / f"{name}.yaml", MAX_BYTES)


def find(name_or_path: str, folder: Path, asked_at: str = "") -> tuple[str, str]:
    """The text, and what to call it in messages. A built-in wins over a file of the same name."""
    if "\0" in name_or_path:
        raise UsageError(f"{asked_at or 'The scenario'}: a path cannot hold the character NUL", "Remove it.")
    path = folder / name_or_path
    is_path = os.path.exists(path) or "/" in name_or_path or path.suffix in (".yaml", ".yml", ".json")
    try:
        if name_or_path in builtin_names() or not is_path:
            return builtin_text(name_or_path), name_or_path
        return read_text(path, MAX_BYTES), str(path)
    except UsageError as error:
        if asked_at:
            raise UsageError(f"{asked_at}: {error.problem}", error.remedy) from error
        raise
