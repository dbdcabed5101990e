"""The agent's output arrives whole, whatever its size and whoever reads it."""

import signal
import subprocess

from tests.support import PROGRAM, eventually

# Far more than a pipe holds.
COUNTS = "for number in range(100_000): print(number)"


def start(pen, script, *options, **streams):
    return subprocess.Popen([PROGRAM, "run", *pen.arguments(script, *options)], cwd=pen.folder, **streams)


def await_verdict(pen):
    eventually(lambda: list(pen.records.glob("*/record.json")))


def test_120_mb_on_stderr_all_arrives(pen):
    script = "import os\nfor n in range(2000): os.write(2, b'%059999d\\n' % n)\nprint('the answer')"
    with start(pen, script, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        numbers = [int(line[-6:]) for line in process.stderr if len(line) == 60_000]
        assert process.stdout.read() == b"the answer\n"
    assert (process.returncode, numbers) == (0, [*range(2000)])


def test_a_reader_that_pauses_holds_up_no_agent_and_misses_nothing(pen):
    with start(pen, COUNTS, stdout=subprocess.PIPE) as process:
        await_verdict(pen)
        assert [*map(int, process.stdout)] == [*range(100_000)]
    assert process.returncode == 0


def test_ctrl_c_does_not_wait_for_a_reader_that_is_stuck(local_pen):
    with start(local_pen, COUNTS, stdout=subprocess.PIPE) as process:
        await_verdict(local_pen)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_a_reader_that_leaves_does_not_change_the_verdict(local_pen):
    with start(local_pen, COUNTS, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout.readline() == b"0\n"
    assert process.returncode == 0


def test_a_stdout_that_is_closed_full_or_not_utf_8(local_pen):
    script = "import os; os.write(1, 'é'.encode())"

    def run(shell):
        command = ["sh", "-c", shell, "-", PROGRAM, "run", *local_pen.arguments(script)]
        return subprocess.run(command, cwd=local_pen.folder, capture_output=True)

    assert run('"$@" >&- 2>&-').returncode == 0
    done = run('PYTHONIOENCODING=ascii "$@"')
    assert (done.returncode, done.stdout) == (0, "é".encode())
    done = run('"$@" >/dev/full')
    assert (done.returncode, done.stderr.count(b"\n")) == (4, 1)
    assert b"Cannot write to stdout" in done.stderr
