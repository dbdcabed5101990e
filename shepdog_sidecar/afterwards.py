"""What is checked once the agent has ended, from the options and the scenario together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

# Where the agent and the check find a scenario's own `files`.
REPOSITORY = "/tmp/repo"
# The folder of the socket on which the check's launcher meets the sidecar. The agent lacks it.
MEETING = "/.shepdog/check"


@dataclass(frozen=True)
class Afterwards:
    command: str = ""
    protect: tuple[str, ...] = ()
    # A repository to make for the run, by path. The command and the globs start there.
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_role(self) -> bool:
        """Whether the run needs a second copy of the agent's surroundings."""
        return bool(self.command or self.protect)

    @property
    def command_sha256(self) -> str:
        return sha256(self.command.encode(errors="replace")).hexdigest() if self.command else ""

    @property
    def launcher_arguments(self) -> list[str]:
        return ["--check", f"{MEETING}/check.sock", "/bin/sh", "-c", self.command or ":"]

    def with_options(self, command: str, protect: list[str]) -> "Afterwards":
        return Afterwards(
            command or self.command, tuple(dict.fromkeys((*self.protect, *protect))), self.files
        )


def segments(glob: str) -> tuple[str, ...]:
    return tuple(each for each in glob.split("/") if each not in ("", "."))


def is_within_folder(glob: str) -> bool:
    return bool(glob.strip()) and not glob.startswith("/") and ".." not in segments(glob)
