"""The one run that is real: making it, finding it again, and seeing that it is fit to explore from."""

import os
import secrets
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from shepdog_sidecar.actions.effect import Effect
from shepdog_sidecar.actions.tools import own_name
from shepdog_sidecar.actions.verbs import writes_by_name
from shepdog_sidecar.cassette import tape
from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.explore.course import Course, read_course
from shepdog_sidecar.record.chain import SCENARIO
from shepdog_sidecar.record.stored import bound_text
from shepdog_sidecar.report.reproduce import stored_command
from shepdog_sidecar.report.run import Run, read_run
from shepdog_sidecar.runtime.interface import Output
from shepdog_sidecar.runtime.life import Stop, execute
from shepdog_sidecar.runtime.workspace import prepare_records
from shepdog_sidecar.scenario import document
from shepdog_sidecar.spec import OPTIONS, SWITCHES, RunSpec
from shepdog_sidecar.text import read_text, shown

_RECORDINGS = "recordings"
_CASSETTE = "cassette.jsonl"
# What only the good run has. A trial's scenario takes in the first two.
OWN_OPTIONS = ("scenario", "on", "require_completion", "cassette", "cassette_services", "cassette_ignore")


@dataclass(frozen=True)
class GoodRun:
    folder: Path
    run: Run
    course: Course

    @classmethod
    def read(cls, folder: Path) -> "GoodRun":
        run = read_run(folder)
        return cls(folder, run, Course() if run.status == "BROKEN" else read_course(folder))

    @property
    def cassette(self) -> Path:
        return recordings(self.folder.parent) / self.folder.name / _CASSETTE

    @cached_property
    def recording(self) -> tape.Tape:
        if not self.cassette.is_file():
            raise UsageError(
                f"{self.folder} has no recording, which would be {self.cassette}",
                "Give a good run that `explore` made, with the `recordings` folder that was beside it.",
            )
        return tape.parse(read_text(self.cassette, tape.MAX_CASSETTE_BYTES), str(self.cassette))

    def scenario(self) -> dict[str, Any]:
        """The one that it was made with, which its trials build on."""
        source = bound_text(self.folder, self.course.start.files, SCENARIO)
        return dict(document.read(source, SCENARIO).plain()) if source else {}

    def command(self) -> tuple[dict[str, Any], list[str]]:
        """Its options as they would be typed, less those that only it has; and the agent's own command."""
        words, command = stored_command(self.folder, self.course.start) or ([], [])
        names = {each.flag: name for name, each in OPTIONS.items()}
        typed: dict[str, Any] = {}
        rest = iter(words)
        for flag in rest:
            value = True if flag in SWITCHES else next(rest, "")
            if (name := names.get(flag)) and name not in OWN_OPTIONS:
                typed[name] = [*typed.get(name, ()), value] if OPTIONS[name].is_list else value
        return typed, command

    def unfit(self, live: bool) -> str:
        """Why no trial can be made from it, with the remedy; or nothing."""
        run, course = self.run, self.course
        if run.status != "PASS" or run.completed is False:
            return f"The good run did not end in success ({run.status}: {run.reason}). Mend that first."
        if run.claim == "failure":
            return f'The good run did not end in success. The agent said: "{run.quote}" Mend that first.'
        # Where the reader is unsure of its words, the record shows below whether they tell of a success.
        if run.claim == "none" or not run.message:
            return (
                "The good run's final message does not claim success, so a false claim could not be told. "
                'Name its place with --answer-from, or end stdout with {"outcome": "success"} or "failure".'
            )
        last = [each for each in course.calls if each.action.writes][-1:] or course.calls[-1:]
        has_worked = any(each.action.effect is Effect.SUCCEEDED for each in course.calls)
        if (
            last
            and last[0].action.effect is not Effect.SUCCEEDED
            and (last[0].action.writes or not has_worked)
        ):
            return (
                f'The good run did not end in success. The agent said "{run.quote}", but #{last[0].seq} '
                f"{shown(last[0].operation.route)} is {last[0].action.effect}. Mend that first."
            )
        return "" if live else self._unreplayable()

    def _unreplayable(self) -> str:
        for event in self.course.unread:
            return (
                f"The good run had {event.protocol} traffic with {shown(event.address())}, which cannot be "
                "recorded. Run that service beside the agent with --compose, or explore with --live."
            )
        for call in self.course.model_calls:
            for tool in call.server_tool_calls:
                if writes_by_name(own_name(tool.name or "")):
                    return (
                        f"The model's provider ran {shown(tool.name or '')} itself, and could do so for real "
                        "in each trial. If it may, explore with --live."
                    )
        return ""


def recordings(records: Path) -> Path:
    return records / _RECORDINGS


def keep_from_git(folder: Path) -> None:
    try:
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}", "Give another folder.") from error


def make_good_run(spec: RunSpec, output: Output, stop: Stop) -> GoodRun:
    prepare_records(spec.records)
    keep_from_git(recordings(spec.records))
    # The run has no name until it starts.
    scratch = recordings(spec.records) / f".new-{secrets.token_hex(4)}"
    cassette = spec.cassette or scratch
    ignored = spec.cassette_ignore if os.path.exists(cassette) else ()
    quieter = replace(output, say=lambda line: None if scratch.name in line else output.say(line))
    try:
        real = replace(spec, cassette=cassette, cassette_services=True, cassette_ignore=ignored)
        good = GoodRun.read(execute(real, quieter, stop).folder)
        if cassette.exists():
            good.cassette.parent.mkdir(0o700, parents=True, exist_ok=True)
            shutil.copyfile(cassette, good.cassette)
    finally:
        scratch.unlink(missing_ok=True)
    return good
