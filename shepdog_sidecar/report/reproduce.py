"""The command that runs a stored run again, safe to paste."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from shepdog_sidecar.evaluate.lines import mapping
from shepdog_sidecar.policy.masking import MASK, Masker, looks_secret
from shepdog_sidecar.record.chain import COMMAND, Line
from shepdog_sidecar.text import printable

_RUN = ["shepdog-sidecar", "run"]
_MAX_BYTES = 256 * 1024
_NAMED = re.compile(r"(-{0,2}[\w.-]+=)(.+)", re.DOTALL)


def stored_command(folder: Path, start: Line) -> tuple[list[str], list[str]] | None:
    """Our options and the agent's command, if this verified line binds a command of ours."""
    path = folder / COMMAND
    if COMMAND not in mapping(start, "files") or path.stat().st_size > _MAX_BYTES:
        return None
    try:
        words = [*map(Masker().text, shlex.split(path.read_bytes().decode(errors="replace")))]
    except ValueError:
        return None
    if words[:2] != _RUN:
        return None
    end = words.index("--") if "--" in words else len(words)
    return words[2:end], _masked(words[end + 1 :])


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


def _masked(words: list[str]) -> list[str]:
    """The run masked the secrets that it was told of. Here they are known by their option's name."""
    found = []
    for before, word in zip(["", *words], words, strict=False):
        if (named := _NAMED.fullmatch(word)) and looks_secret(named[1], ""):
            word = named[1] + MASK
        elif re.fullmatch(r"--?[\w-]+", before) and looks_secret(before, "") and not word.startswith("-"):
            word = MASK
        found.append(word)
    return found
