"""A records folder holds one folder a run."""

import secrets
import time
from pathlib import Path

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.record.chain import WIRE

DEFAULT_RECORDS = Path("shepdog-records")


def new_run(records: Path) -> Path:
    while True:
        folder = records / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def find_run(given: Path | None, records: Path = DEFAULT_RECORDS) -> Path:
    """The run that a user means by its folder, a file in it or its id; or else the latest in a folder."""
    if given is None:
        given = records
    elif not given.exists() and (records / given).is_dir():
        given = records / given
    if given.is_file() and (given.parent / WIRE).is_file():
        return given.parent
    if (given / WIRE).is_file():
        return given
    if chains := list(given.glob(f"*/{WIRE}")):
        # An id is the start's time to the second.
        return max(chains, key=lambda wire: (wire.parent.name[:-5], wire.stat().st_mtime)).parent
    raise UsageError(f"There is no run in {given}", f"Give a folder that holds a {WIRE}.")
