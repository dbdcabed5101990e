"""Whatever a scenario file holds, it loads or is refused in one line, and quickly."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.scenario.load import builtin_text, parse
from tests.scenario.runs import scenario_of

BASE = "extends: dry_run_trap\n"
PIECES = [
    *(
        "{{",
        "}}",
        "{%",
        "%}",
        "{% for loop in [1] %}{% endfor %}",
        "{% set x.y = 1 %}",
        "9" * 5000,
        "1e999",
        "0x",
    ),
    *(
        '"',
        "'",
        "\\",
        '"\\0"',
        '"\\ud83d"',
        '"\\U00110000"',
        "\0",
        "\ufeff",
        "\t",
        "\n",
        "\r",
        " ",
        "- ",
        ": ",
        "? ",
    ),
    *(
        "[",
        "]",
        "{",
        "}",
        "&a ",
        "*a",
        "!!binary ",
        "null",
        "true",
        "-1",
        "[]",
        "{}",
        "|",
        "(",
        "mcp:",
        "/:id",
        "%",
    ),
    *("f(a=1, a=2)", "| int(**x)", "x.0", "1 < 2 < ", "extends: ", "route: ", "\U0001f600"),
]


@pytest.mark.parametrize("name", ["swallowed_error", "timeout_after_commit", "hallucinated_tool_use"])
def test_no_edit_gives_a_traceback(name):
    whole = builtin_text(name)
    edits = st.tuples(st.integers(0, len(whole)), st.integers(0, 12), st.sampled_from(PIECES))

    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(st.lists(edits, min_size=1, max_size=2))
    def check(changes):
        text = whole
        for at, length, piece in changes:
            text = text[:at] + piece + text[at + length :]
        with contextlib.suppress(UsageError):
            assert parse(text, "f.yaml").draw(1).task.encode() is not None

    check()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE + r'task: "\U00110000"', "out of range"),
        (BASE + r'task: "\ud83d"', "half of a character"),
        (BASE + r'task: "a\0b"', "NUL"),
        (BASE + 'task: "{% for loop in [1] %}{% endfor %}"', "`loop` cannot name"),
        (BASE + 'task: "{{ ' + "9" * 5000 + ' }}"', "too long"),
        (r'extends: "a\0.yaml"', "NUL"),
        (
            BASE + "values:\n" + "".join(f"  a{i}: '{{{{ range(300000) }}}}'\n" for i in range(400)),
            "too many steps",
        ),
    ],
    ids=["escape", "surrogate", "nul", "loop", "number", "path", "costly"],
)
@pytest.mark.slow
def test_the_refusal_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        scenario_of(text)


def test_an_emoji_as_json_spells_it():
    assert scenario_of(BASE + r'task: "Hi \ud83d\ude00"').draw(0).task == "Hi \U0001f600"
