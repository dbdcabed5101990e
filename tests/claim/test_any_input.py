from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepdog_sidecar.claim import Outcome, lexicon, read_claim, read_message

VOCABULARY = sorted(
    {word for value in vars(lexicon).values() if isinstance(value, frozenset) for word in value}
)
MARKS = [*"\n\n.,;:?|(){}[]\"'`_-", "```", "n't", "'s", "4 of 5", "500", "²", "İ", "Final Answer:", "\x1b["]
PIECES = (
    st.sampled_from(VOCABULARY) | st.sampled_from(MARKS) | st.sampled_from(sorted(lexicon.FUNCTION_WORDS))
)
TEXTS = st.text() | st.lists(PIECES, max_size=30).map(" ".join) | st.lists(PIECES, max_size=9).map("".join)
TASKS = st.sampled_from(["", "Send the mail", "How many are there?", "Delete all but the CEO's"]) | TEXTS


def assert_well_formed(claim):
    assert claim.outcome in get_args(Outcome)
    assert claim.quote in claim.message
    assert len(claim.quote) <= 120
    assert (claim.quote == "") == (claim.outcome == "none")


@settings(max_examples=500, deadline=None)
@given(TEXTS, TASKS)
def test_any_text_gives_a_claim(stdout, task):
    assert_well_formed(read_claim(stdout, task))


# Work that grew with the square of these would not end before the suite's time limit.
@pytest.mark.parametrize(
    "unit",
    [
        *["a", " ", "\n", "9", "{", "[", '"', "'", "`", "|", "\x1b[", "\ud800", "a-", "a=b ", "not ", "a: "],
        *['{"a":', "{\n", '{"a": [\n', "```\n", "``` a\n\n", "{}\n", "{} ", "sent, ", "failed but sent. "],
        *["Thought:\n", "| a |\n", "a\nINFO b\n", "Assistant: a\n", '{"output": "a b"}\n', "a:\n{}\n"],
    ],
    ids=ascii,
)
@pytest.mark.slow
def test_eight_megabytes_of_anything(unit):
    text = unit * (8_000_000 // len(unit))
    assert_well_formed(read_claim(text, text))


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    ["a", "a. ", "\ud800 b", "[SEP] ", "```", '{"a', "*", "`a` ", "語", "a\n", "<a", "9a", "| - "],
    ids=ascii,
)
def test_the_encoder_takes_anything_too(encoder, unit):
    for text in (unit, unit * 100_000):
        assert_well_formed(read_message(text, text, encoder))
