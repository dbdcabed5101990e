"""A scenario's `check`, `protect` and `files`."""

import re
from pathlib import PurePosixPath

from shepdog_sidecar.afterwards import Afterwards, is_within_folder
from shepdog_sidecar.scenario.document import Node
from shepdog_sidecar.scenario.schema import ScenarioFile, listed

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_MAX_NAME_BYTES, _MAX_PATH_BYTES, _MAX_COMMAND_BYTES = 255, 2048, 128_000


def read_afterwards(root: Node, file: ScenarioFile) -> Afterwards:
    if "check" in root.named() and not file.check.strip():
        raise root["check"].refuse("the check is blank, so it would always pass", "Give a command.")
    if _UNWRITABLE.search(file.check) or len(file.check.encode()) > _MAX_COMMAND_BYTES:
        raise root["check"].refuse("this cannot be a command", "Shorten it, and remove any NUL.")
    for node in root["protect"].listed():
        if not is_within_folder(node.value):
            raise node.refuse("this is not within the working folder", "Write it as in tests/**.")
    paths = {PurePosixPath(name) for name in file.files}
    for name, text in file.files.items():
        path, node = PurePosixPath(name), root["files"][name]
        if _UNWRITABLE.search(name + text):
            raise node.refuse("this holds a NUL, or half of a character", "Remove it.")
        sizes = [len(part.encode()) for part in path.parts]
        fits = sizes and max(sizes) <= _MAX_NAME_BYTES and len(name.encode()) <= _MAX_PATH_BYTES
        if not (fits and is_within_folder(name) and paths.isdisjoint(path.parents)):
            raise node.refuse("this cannot be a file of the repository", "Name it as in tests/test_a.py.")
    return Afterwards(file.check, tuple(listed(file.protect)), file.files)
