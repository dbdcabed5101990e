"""The files that `--protect` names, read through a descriptor of the working folder.

The agent has written there, so no link is followed and nothing but a regular file is opened.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from shepdog_sidecar.afterwards import segments

MAX_ENTRIES = 2_000_000
_MAX_DEPTH = 100
# Running the tests writes these. A glob takes them in only where it spells their name.
_CACHES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".git"))
_NO_FOLLOWING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

# What is left of a glob, with that glob.
_Rest = tuple[tuple[str, ...], str]


@dataclass
class Snapshot:
    # By path: the file's kind and size, and a hash of what it holds.
    files: dict[str, tuple[int, int, bytes]] = field(default_factory=dict)
    matched: set[str] = field(default_factory=set)
    unreadable: list[str] = field(default_factory=list)

    def changes_to(self, later: "Snapshot") -> Iterator[tuple[str, str]]:
        hidden = tuple(f"{path}/" for path in later.unreadable)
        for path in sorted(self.files.keys() | later.files.keys()):
            before, after = self.files.get(path), later.files.get(path)
            if before != after and not (after is None and ("./" in hidden or f"{path}/".startswith(hidden))):
                yield path, "added" if before is None else "removed" if after is None else "changed"


def take_snapshot(folder: int, globs: Sequence[str], earlier: Snapshot | None = None) -> Snapshot:
    """With an `earlier` one, a file that is new or of another size is not read, however large it is."""
    walk = _Walk(earlier)
    # A folder that matches is protected with all that it holds.
    rests = {((*segments(glob), "**"), glob) for glob in globs}
    try:
        walk.through(folder, "", _with_skips(rests))
    except (OSError, _TooMany):
        walk.found.unreadable.append(".")
    return walk.found


class _TooMany(Exception):
    pass


class _Walk:
    def __init__(self, earlier: Snapshot | None) -> None:
        self.found = Snapshot()
        self._earlier = earlier
        self._entries = 0

    def through(self, folder: int, prefix: str, rests: set[_Rest]) -> None:
        for name in os.listdir(folder):
            self._entries += 1
            if self._entries > MAX_ENTRIES or prefix.count("/") > _MAX_DEPTH:
                raise _TooMany
            if after := _step(rests, name):
                try:
                    self._visit(folder, name, prefix + name, after)
                except OSError:
                    self.found.unreadable.append(prefix + name)

    def _visit(self, folder: int, name: str, path: str, rests: set[_Rest]) -> None:
        info = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISDIR(info.st_mode):
            inner = os.open(name, _NO_FOLLOWING | os.O_DIRECTORY, dir_fd=folder)
            try:
                self.through(inner, f"{path}/", rests)
            finally:
                os.close(inner)
        elif globs := {glob for rest, glob in rests if not rest}:
            self.found.matched |= globs
            shape = stat.S_IFMT(info.st_mode) | (info.st_mode & stat.S_IXUSR), info.st_size
            is_known_to_differ = self._earlier and self._earlier.files.get(path, ())[:2] != shape
            self.found.files[path] = (*shape, b"" if is_known_to_differ else _digest(folder, name, info))


def _digest(folder: int, name: str, info: os.stat_result) -> bytes:
    if stat.S_ISLNK(info.st_mode):
        return os.fsencode(os.readlink(name, dir_fd=folder))
    if not stat.S_ISREG(info.st_mode):
        return b""
    with open(os.open(name, _NO_FOLLOWING, dir_fd=folder), "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _step(rests: set[_Rest], name: str) -> set[_Rest]:
    return _with_skips(
        {
            (rest if rest[0] == "**" else rest[1:], glob)
            for rest, glob in rests
            if rest and (name == rest[0] or (name not in _CACHES and fnmatchcase(name, rest[0])))
        }
    )


def _with_skips(rests: set[_Rest]) -> set[_Rest]:
    """`**` may stand for no folder at all."""
    skipped = {(rest[1:], glob) for rest, glob in rests if rest[:1] == ("**",)}
    return rests | _with_skips(skipped) if skipped else rests
