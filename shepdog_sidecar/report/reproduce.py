"""The command that runs a stored run again, safe to paste."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record.chain import COMMAND
from shepdog_sidecar.record.events import Start
from shepdog_sidecar.text import printable

_RUN = ["shepdog-sidecar", "run"]
_MAX_BYTES = 256 * 1024


def stored_command(folder: Path, start: Start) -> tuple[list[str], list[str]] | None:
    """Our options and the agent's command, if this verified line binds a command of ours."""
    path = folder / COMMAND
    if COMMAND not in start.files or path.stat().st_size > _MAX_BYTES:
        return None
    try:
        words = shlex.split(path.read_bytes().decode(errors="replace"))
    except ValueError:
        return None
    if words[:2] != _RUN:
        return None
    end = words.index("--") if "--" in words else len(words)
    # An earlier release stored these unmasked.
    return Masker().options(words[2:end]), Masker().words(words[end + 1 :])


def run_command(options: Sequence[str], command: Sequence[str]) -> str:
    return " ".join(map(quote, [*_RUN, *options, *(["--", *command] if command else [])]))


def quote(word: str) -> str:
    """One word for a shell, with nothing in it that a terminal would act on."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(map(_escaped, word)) + "'"


def _escaped(character: str) -> str:
    if character in "\\'":
        return f"\\{character}"
    if printable(character) == character:
        return character
    return "\\n" if character == "\n" else "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
