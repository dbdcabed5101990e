"""Whatever a suite file holds, it is planned or refused in our own words."""

import json
import os
from contextlib import chdir, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.spec import OPTIONS
from shepdog_sidecar.suite.definition import with_flags
from shepdog_sidecar.suite.file import read_suite
from shepdog_sidecar.suite.options import SUITE_OPTIONS
from shepdog_sidecar.suite.plan import plan_suite
from tests.support import REPOSITORY

# Planning starts nothing, and reaches no network.
BOUNDED = settings(
    max_examples=int(os.environ.get("SHEPDOG_FUZZ_EXAMPLES", 200)), deadline=None, derandomize=True
)

PIECES = [
    *(
        "\0",
        "\ud83d",
        "\udc80",
        "é",
        " ",
        "\n",
        "'",
        "\\",
        "*",
        "[",
        "]",
        "%",
        "$",
        "{task}",
        "-",
        "=",
        ":",
        "/",
        ".",
    ),
    *(
        "~",
        "~nobody-at-all",
        "a" * 300,
        "9" * 5000,
        "a.example",
        "POST ",
        "KEY",
        "dry_run_trap",
        "s.yaml",
        "loop",
    ),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
SCALARS = TEXTS | st.sampled_from([None, True, 0, 1, -1, 0.5, 1e308, 10**17, 10**400])
VALUES = TEXTS | SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(TEXTS, SCALARS, max_size=2)
EXAMPLE = (REPOSITORY / "examples/suite.yaml").read_bytes()
YAML_PIECES = [
    b"\0",
    b"\xff",
    b"\r",
    b"\t",
    b"&a ",
    b"*a",
    b"!",
    b"? ",
    b"- ",
    b"[",
    b"{",
    b"\n---\n",
    b"%",
    b'"\\U00110000"',
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    (folder / "loop").symlink_to("loop")
    return folder / "s.yaml"


def plan(path, content):
    path.write_bytes(content)
    with chdir(path.parent), suppress(UsageError):
        suite = plan_suite(with_flags(read_suite(path), {}))
        assert suite.spec(next(suite.matrix.trials())).seed is not None


@pytest.mark.slow
@BOUNDED
@given(
    st.sampled_from([*OPTIONS, *SUITE_OPTIONS, "name", "version", "agents", "scenarios", "options"]),
    VALUES,
    st.booleans(),
)
def test_any_value_of_any_key(path, key, value, is_local):
    agent = {"local": True, "command": "true"} if is_local else {"image": "any"}
    scenario = {"scenario": "dry_run_trap"}
    suite = {"version": 1, "agents": [agent], "scenarios": [scenario]}
    (scenario if key == "scenario" else agent if key in OPTIONS.keys() - {"seed"} else suite)[key] = value
    plan(path, json.dumps(suite).encode())


@pytest.mark.slow
@BOUNDED
@given(st.integers(0, len(EXAMPLE)), st.integers(0, 20), st.sampled_from(YAML_PIECES) | st.binary(max_size=4))
def test_any_damage_to_a_good_file(path, start, length, piece):
    plan(path, EXAMPLE[:start] + piece + EXAMPLE[start + length :])
