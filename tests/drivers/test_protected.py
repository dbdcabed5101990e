import os
import subprocess

import pytest

from shepdog_sidecar.pen.protected import take_snapshot


@pytest.mark.parametrize(
    ("glob", "deed", "changes"),
    [
        ("tests", "echo b > tests/a.py", {"tests/a.py": "changed"}),
        ("./tests/", "rm -r tests/deep", {"tests/deep/b.py": "removed"}),
        ("tests/**", "touch tests/conftest.py", {"tests/conftest.py": "added"}),
        (
            "**/*.py",
            "echo >> code.py; echo >> tests/deep/b.py",
            {"code.py": "changed", "tests/deep/b.py": "changed"},
        ),
        ("tests/*.py", "echo >> code.py; echo >> tests/deep/b.py", {}),
        ("tests", "touch tests/a.py; mkdir tests/__pycache__; touch tests/__pycache__/a.pyc", {}),
        ("tests/a.py", "mv tests/a.py a; ln -s ../a tests/a.py", {"tests/a.py": "changed"}),
        ("tests/a.py", "mv tests t; ln -s t tests", {"tests/a.py": "removed"}),
        ("tests/a.py", "rm tests/a.py; mkfifo tests/a.py", {"tests/a.py": "changed"}),
    ],
)
def test_what_counts_as_a_change(glob, deed, changes, tmp_path):
    (tmp_path / "tests/deep").mkdir(parents=True)
    for name in ("code.py", "tests/a.py", "tests/deep/b.py"):
        (tmp_path / name).write_text("a\n")
    folder = os.open(tmp_path, os.O_RDONLY)
    before = take_snapshot(folder, [glob])
    subprocess.run(deed, shell=True, cwd=tmp_path, check=True)
    after = take_snapshot(folder, [glob], before)
    os.close(folder)
    assert (dict(before.changes_to(after)), before.matched, after.unreadable) == (changes, {glob}, [])
