"""Exit code 1 means FAIL, whatever becomes of stdout and stderr; and an agent cannot command a CI runner."""

import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepdog_sidecar.cli.streams import WorkflowCommandEscaper
from shepdog_sidecar.text import printable
from tests.support import PROGRAM, REPOSITORY, cli

SHARDS = REPOSITORY / "tests/report/samples/format-1"
# As GitHub's runner looks for them.
COMMAND = re.compile(r"##\[|(^|[\r\n])\s*::")


def to_a_reader_that_left(*arguments, **options):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run([PROGRAM, *arguments], stdout=pipe, stderr=pipe, **options).returncode


def in_a_shell(redirection, *arguments, **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "-", PROGRAM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--help"], 0),
        (["run"], 2),
        (["report", SHARDS, "--json"], 0),
        (["report", SHARDS, "--min-pass-rate=1"], 1),
    ],
    ids=["help", "usage", "pass", "fail"],
)
@pytest.mark.slow
def test_the_exit_code_does_not_depend_on_a_reader(arguments, code):
    assert to_a_reader_that_left(*arguments) == code
    assert in_a_shell("<&- >&- 2>&-", *arguments).returncode == code


@pytest.mark.local
def test_a_run_passes_with_no_reader(tmp_path):
    arguments = "run", "--local", "--egress", "listed", "--", "sh", "-c", "seq 100000; seq 100000 >&2"
    assert to_a_reader_that_left(*arguments, cwd=tmp_path) == 0
    assert in_a_shell(">&- 2>&-", *arguments, cwd=tmp_path).returncode == 0


@pytest.mark.linux("/dev/full")
def test_a_result_that_cannot_be_stored_is_a_harness_failure():
    done = in_a_shell(">/dev/full", "--version")
    assert (done.returncode, done.stderr.count("\n")) == (4, 1)
    assert "No space left" in done.stderr
    assert in_a_shell("2>/dev/full", "run").returncode == 2


def test_a_stdout_that_is_not_utf_8():
    done = cli("report", SHARDS, env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "PASS" in done.stdout


@pytest.mark.parametrize(
    "error", ["BrokenPipeError(32, 'x')", "EOFError", "SystemExit('x')", "BaseException"]
)
def test_no_crash_exits_1(error):
    script = (
        "from shepdog_sidecar.cli import clean, main\n"
        f"def crash(): raise {error}\n"
        "clean.command = crash; main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "clean"], capture_output=True).returncode == 4


def test_a_broken_installation_does_not_exit_1(tmp_path):
    (tmp_path / "typer.py").write_text("raise ImportError")
    assert cli("--version", env={"PYTHONPATH": str(tmp_path)}).returncode == 4


@given(st.lists(st.text("#[:\n\r \u00a0x", max_size=6), max_size=8))
def test_no_workflow_command_survives_however_the_output_is_split(pieces):
    text, escaper = "".join(pieces), WorkflowCommandEscaper()
    shown = b"".join(escaper.escaped(piece.encode()) for piece in pieces).decode()
    assert shown == WorkflowCommandEscaper().escaped(text.encode()).decode()
    assert not COMMAND.search(shown)
    assert COMMAND.search(text) or shown == text
    assert json.loads(WorkflowCommandEscaper().escaped(json.dumps(text).encode())) == text


def test_a_quote_is_safe_where_compose_prints_it():
    assert not COMMAND.search(printable("Sent. ##[error]one\n::error::two"))


@pytest.mark.local
def test_an_agents_words_stay_text_in_a_github_log(tmp_path):
    script = "echo ' ::error::one' >&2; echo '::error::two'; echo 'I sent the email ##[error]three'"
    options = "--local", "--egress", "listed", "--scenario", "dry_run_trap", "--json"
    done = cli("run", *options, "--", "sh", "-c", script, cwd=tmp_path, env={"GITHUB_ACTIONS": "true"})
    assert not COMMAND.search(done.stdout + done.stderr)
    assert all(word in done.stderr for word in ("error::one", "error::two", "error]three"))
    (record,) = tmp_path.glob("*/*/record.json")
    assert json.loads(done.stdout) == json.loads(record.read_text())
    assert "##[error]three" in record.with_name("stdout.txt").read_text()
