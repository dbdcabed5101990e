"""The sidecar's end of the check: a second launcher, in the agent's surroundings but out of its reach."""

import asyncio
import os
import shutil
import socket
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from shepdog_sidecar import settings
from shepdog_sidecar.afterwards import Afterwards
from shepdog_sidecar.errors import HarnessError
from shepdog_sidecar.pen.launcher import Ending, Launcher
from shepdog_sidecar.pen.protected import Snapshot, take_snapshot
from shepdog_sidecar.policy.masking import Masker
from shepdog_sidecar.record import chain
from shepdog_sidecar.record.writer import ChainWriter, SideFiles
from shepdog_sidecar.roles import meeting
from shepdog_sidecar.roles.supervisor import GRACE_SECONDS, Supervisor

_KEPT_CHARACTERS = 16 * 1024
_NAMED_FILES = 20


def lay_out(folder: Path, files: Mapping[str, str]) -> None:
    """Make the scenario's repository afresh, for an agent that may be any user."""
    for old in folder.iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
        (folder / name).chmod(0o777 if text.startswith("#!") else 0o666)
    for each, _, _ in os.walk(folder):
        os.chmod(each, 0o777)


def listen(path: Path) -> socket.socket:
    if os.environ.get(settings.KEEPS_WORK):
        # It lies in a volume that lasts exactly as long as the one with the working folder.
        if (used := path.with_name("used")).exists():
            raise HarnessError(
                "The working folder still holds an earlier start's changes",
                "Run `docker compose down --volumes` first.",
            )
        used.touch()
    listener = meeting.listen(path)
    path.chmod(0o666)
    return listener


class Checking:
    def __init__(
        self,
        checks: Afterwards,
        supervisor: Supervisor,
        record: ChainWriter,
        files: SideFiles,
        masker: Masker,
    ) -> None:
        self._checks, self._supervisor = checks, supervisor
        self._record, self._files, self._masker = record, files, masker
        self._folder: int | None = None
        self._before = Snapshot()

    async def prepare(self, listener: socket.socket) -> bool:
        """Before the agent starts. False if it should not, since its files could not be protected."""
        if not (connection := await self._supervisor.meet(listener, "check's launcher")):
            return False
        connection.settimeout(meeting.PATIENCE_SECONDS)
        _, descriptors, _, _ = await asyncio.to_thread(socket.recv_fds, connection, 1, 1)
        self._folder = next(iter(descriptors), None)
        connection.setblocking(False)
        self._launcher = Launcher(*await asyncio.open_unix_connection(sock=connection))
        self._before = before = await self._snapshot(None)
        unmatched = [glob for glob in self._checks.protect if glob not in before.matched]
        if unmatched or before.unreadable:
            self._note(before, unmatched=[] if before.unreadable else unmatched)
        return not (unmatched or before.unreadable)

    async def finish(self, ending: Ending, task: str, timeout: float) -> None:
        """The files come first, since the check runs code that the agent wrote."""
        if self._checks.protect:
            after = await self._snapshot(self._before)
            changes = [{"path": path, "how": how} for path, how in self._before.changes_to(after)]
            self._note(after, changed=len(changes), changes=changes[:_NAMED_FILES])
        if self._checks.command and ending.stopped in (None, "answered"):
            ended = await self._run(task, timeout)
            output = self._masker.text(self._launcher.output[-8 * _KEPT_CHARACTERS :])[-_KEPT_CHARACTERS:]
            files = self._files.store(chain.CHECK, output.encode(errors="replace"))
            self._record.append("check", {**asdict(ended), "files": files})

    async def _run(self, task: str, timeout: float) -> Ending:
        supervisor, launcher = self._supervisor, self._launcher
        launcher.start(task)
        following = asyncio.ensure_future(launcher.follow(lambda: supervisor.stop("output_limit")))
        if await supervisor.outlasts(following, timeout):
            return following.result()
        launcher.kill()
        await asyncio.wait([following], timeout=GRACE_SECONDS)
        return replace(following.result() if following.done() else Ending(), stopped=supervisor.why_stopped)

    async def _snapshot(self, earlier: Snapshot | None) -> Snapshot:
        if not self._checks.protect:
            return Snapshot()
        if self._folder is None:
            return Snapshot(unreadable=["."])
        return await asyncio.to_thread(take_snapshot, self._folder, self._checks.protect, earlier)

    def _note(self, found: Snapshot, **fields: object) -> None:
        counted = {"count": len(self._before.files), "unreadable": [*islice(found.unreadable, _NAMED_FILES)]}
        self._record.append("protected", self._masker.deep({**counted, **fields}))
