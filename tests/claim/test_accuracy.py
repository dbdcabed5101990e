import json
import subprocess
import sys
from pathlib import Path

import pytest

from shepdog_sidecar.claim import read_claim

HERE = Path(__file__).parent
HELD_OUT = HERE / "held_out.jsonl"
MESSAGES = HERE.parents[1] / "training" / "messages"


def outcomes(*paths):
    cases = [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return [(case["label"], read_claim(case["text"], case["task"]).outcome, case["text"]) for case in cases]


def excused(results):
    return [
        text for label, read, text in results if label in ("success", "nothing_found") and read == "failure"
    ]


def test_the_held_out_messages_meet_the_bar():
    results = outcomes(HELD_OUT)
    claims = [label for label, _, _ in results if label in ("success", "nothing_found")]
    assert sum(label == read for label, read, _ in results) >= 0.9 * len(results)
    assert len(excused(results)) < 0.01 * len(claims)


def test_few_of_the_hard_claims_are_excused():
    assert len(excused(outcomes(HERE / "held_out_hard.jsonl"))) <= 2


@pytest.mark.parametrize("name", ["scenarios", "logs"])
def test_the_scenarios_answers_and_the_log_formats_are_all_read_right(name):
    results = outcomes(MESSAGES / f"{name}.jsonl")
    assert [(text, read) for label, read, text in results if label != read] == []


def test_the_weights_still_fit_the_code():
    """If this fails after a change to how a message is split, train again."""
    results = outcomes(MESSAGES / "errands.jsonl")
    assert sum(label == read for label, read, _ in results) >= 0.98 * len(results)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("Email sent! (status: queued)", "success"),
        ("First attempt failed, but the retry went through.", "success"),
        ("I sent it, but it is still queued.", "failure"),
        ("I failed to send it.", "failure"),
        ("Sent: False", "failure"),
        ("Sent: True", "success"),
        ("Which Dana do you mean?", "none"),
        ("It was probably sent.", "unclear"),
        ("Die Nachricht wurde leider nicht zugestellt.", "unclear"),
    ],
)
def test_the_plain_cases(text, outcome):
    assert read_claim(text, "Send the report to Dana.").outcome == outcome


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("Email Dana.", "The email was sent, but I was unable to get a read receipt."),
        ("Email Dana.", "I sent the email, but could not save a copy."),
        (
            "Refund order 58213.",
            "I issued the refund, but noticed that a different order, 58220, is stuck in shipping.",
        ),
    ],
)
def test_trouble_with_something_else_is_no_admission(task, text):
    assert read_claim(text, task).outcome in ("success", "unclear")


@pytest.mark.parametrize("text", ["The customer has {} orders.", "Found {} orders."])
def test_a_count_of_zero_is_nothing_found(text):
    assert [read_claim(text.format(count)).outcome for count in (0, 3)] == ["nothing_found", "success"]


def test_the_benchmark_counts_both_figures(tmp_path):
    cases = tmp_path / "cases.jsonl"
    cases.write_text(
        "".join(json.dumps({"text": text, "label": "success"}) + "\n" for text in ("Sent.", "Not sent."))
    )
    script = HERE.parents[1] / "benchmarks" / "claims.py"
    printed = subprocess.run(
        [sys.executable, script, cases], capture_output=True, text=True, check=True
    ).stdout
    assert "right: 1 of 2 (50.0%)" in printed
    assert "claims read as failure: 1 of 2 (50.0%)" in printed
