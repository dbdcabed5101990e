"""Text that comes from users' files, and text that goes to their terminals."""

import re
from pathlib import Path

from shepdog_sidecar.errors import UsageError

# C0 and C1 controls, line separators, the bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

COLOURS = {
    "PASS": "green",
    "INTACT": "green",
    "FAIL": "red",
    "UNKNOWN": "yellow",
    "UNSEALED": "yellow",
    "ERROR": "yellow",
    "RISK": "yellow",
    "STOPPED": "blue",
    "MISSING": "yellow",
    "ANOMALY": "magenta",
    "BROKEN": "magenta",
}


def printable(text: str) -> str:
    """Spell out whatever could move a cursor, start a line, reorder what is shown or command a CI runner."""
    text = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    # GitHub's runner obeys it anywhere in a line, so also in what Compose prints of the evaluator.
    return text.replace("##[", "##\\u005b")


def shown(words: str, longest: int = 200) -> str:
    """Text that an agent or a service chose, made safe and short enough to print."""
    return printable(words if len(words) <= longest else words[: longest - 1] + "…")


def read_text(path: Path, limit: int) -> str:
    """Read a user's UTF-8 file of at most `limit` bytes, with its line ends as `\\n`."""
    too_large = UsageError(f"{path} is over the limit of {limit:,} bytes", "Give a smaller file.")
    try:
        if path.stat().st_size > limit:
            raise too_large
        # A pipe has no size to ask for.
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}", "Check the path.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from error
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text (it may be UTF-16)", "Save it as UTF-8.")
    if len(text) > limit:
        raise too_large
    return text
