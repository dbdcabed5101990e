"""The main step of action.yml: one command, its reports and its outputs. No input passes through a shell."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from shepdog_sidecar.errors import HarnessError, UsageError

COMMANDS = ("run", "suite", "explore", "report")
PROGRAM = str(Path(sys.executable).with_name("shepdog-sidecar"))


def main() -> int:
    # They are taken out, so that an agent under --local does not inherit them.
    command, text, folder = (
        os.environ.pop(f"SHEPDOG_ACTION_{each}") for each in ("COMMAND", "ARGS", "RECORDS")
    )
    command, words = command.strip(), split(text)
    if command not in COMMANDS:
        raise UsageError(
            "The input `command` is not one that the action runs", f"Give {', '.join(COMMANDS)}."
        )
    records = Path(os.path.abspath(folder))
    # Of a folder that holds the checkout, all would be uploaded.
    if not folder.isprintable() or Path.cwd().is_relative_to(records):
        raise UsageError(
            "The input `records` is not a folder of its own", "Give one such as shepdog-records."
        )
    set_output("records", records)
    reports = ["--html", records / "report.html", "--junit", records / "junit.xml"]
    reports += ["--markdown", summary] if (summary := os.environ.get("GITHUB_STEP_SUMMARY")) else []
    ours = {
        "run": ["--records", folder],
        "suite": ["--records", folder, *reports],
        "explore": ["--records", folder, "--out", records / "findings", *reports],
        "report": reports,
    }
    earlier = runs_in(records)
    # Ours come first, so that one of the user's own overrides it.
    code = call([command, *ours[command], *words])
    if command == "run" and (new := runs_in(records) - earlier):
        call(["report", *reports, *new], stdout=subprocess.DEVNULL)
    return code


def split(text: str) -> list[str]:
    try:
        words = shlex.split(text.replace("\r\n", "\n").replace("\\\n", ""))
    except ValueError as error:
        raise UsageError(f"The input `args` cannot be split: {error}", "Check its quotes.") from error
    options = words[: words.index("--")] if "--" in words else words
    if any(word.partition("=")[0] == "--records" for word in options):
        raise UsageError("The input `args` holds --records", "Use the input `records`.")
    return words


def runs_in(records: Path) -> set[Path]:
    return {each.parent for each in records.glob("*/wire.jsonl")}


def call(arguments: list[str | Path], stdout: int | None = None) -> int:
    """A cancelled job signals only this process, and the command must hear of it to seal its records."""
    with subprocess.Popen([PROGRAM, *arguments], stdout=stdout) as process:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda heard, _: process.send_signal(heard))
        code = process.wait()
    return code if code >= 0 else HarnessError.exit_code


def set_output(name: str, value: object) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.write(f"{name}={value}\n")


if __name__ == "__main__":
    try:
        exit_code = main()
    except UsageError as refusal:
        print(f"::error::{refusal.problem}. {refusal.remedy}")
        exit_code = refusal.exit_code
    except OSError as error:
        print(f"::error::The command could not be started: {error.strerror}")
        exit_code = HarnessError.exit_code
    set_output("exit-code", exit_code)
    sys.exit(exit_code)
