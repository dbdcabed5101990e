"""Keys that a user typed among the agent's arguments, known by the names that they follow."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_FLAG = re.compile(r"--?[\w-]+")
# --name=value, NAME=value, or a header.
_JOINED = re.compile(r"(-{0,2}[\w.-]+(?:=|: *))((?:Bearer |Basic )?)(.+)", re.DOTALL)
_KEY_NAME = re.compile(
    r"(?i)((api|access|secret|private|auth)[-_.]?key|token|secret|password|passwd|passphrase|authorization)\W*$"
)
# Not a sentence, an option, a path, a variable's name, code, or something that a shell or we fill in.
_KEY_VALUE = re.compile(r"(?![-./~$<]|[A-Z_]+$|shepdog-.*-placeholder$)[^\s{(\[]{8,}")


def argument_keys(words: Sequence[str]) -> list[str]:
    """Values to mask wherever they turn up. That changes what is judged, so this takes only clear cases."""
    pairs = [*_named(words)]
    for word in words:
        # A script for `sh -c` holds a command of its own.
        inner = [each.strip("'\";") for each in word.split()]
        pairs += [(name, value) for name, value in _named(inner) if name.startswith("--")]
    keys = [value for name, value in pairs if _KEY_NAME.search(name) and _KEY_VALUE.fullmatch(value)]
    return [key for key in dict.fromkeys(keys) if not os.path.exists(key)]


def _named(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for before, word in pairwise(["", *words]):
        if _FLAG.fullmatch(before):
            yield before, word
        if joined := _JOINED.fullmatch(word):
            yield joined[1], joined[3]
